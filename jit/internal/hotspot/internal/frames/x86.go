package frames

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/frame"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// x86's registers, in DWARF's order. It has the frame and stack pointers in the gap.
const (
	rax = symbolic.General + iota
	rdx
	rcx
	rbx
	rsi
	rdi
	_
	_
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
)

// decode decodes one instruction. x86asm has been known to panic on odd bytes, and these are untrusted.
func decode(bytes []byte) (inst x86asm.Inst, ok bool) {
	if len(bytes) >= 3 && bytes[0] == 0xc5 && bytes[2] == 0x77 {
		// x86asm takes this for an instruction with operands, and so makes it too long.
		return x86asm.Inst{Op: x86asm.VZEROUPPER, Len: 3}, true
	}
	defer func() { ok = recover() == nil && ok }()
	inst, err := x86asm.Decode(bytes, 64)
	return inst, err == nil && inst.Op != 0
}

func (c Code) x86At(pc uint64) instruction {
	inst, ok := decode(c.from(pc))
	distance, direct := inst.Args[0].(x86asm.Rel)
	i := instruction{next: pc + uint64(inst.Len), target: pc + uint64(inst.Len) + uint64(distance), x86: inst}
	switch op := inst.Op; {
	case !ok:
		i.flow = undecoded
	case op == x86asm.HLT, op == x86asm.INT, op == x86asm.UD2:
		i.flow = traps
	case op == x86asm.CALL:
		i.flow = calls
	case op == x86asm.RET:
		i.flow = returns
	case op == x86asm.JMP && direct:
		i.flow = jumps
	case op == x86asm.JMP:
		i.flow = jumpsIndirect
	case direct:
		i.flow = branches
	}
	return i
}

func (m *machine) push(v symbolic.Value) {
	m.Registers[symbolic.SP] = m.Registers[symbolic.SP].Plus(-8)
	m.Store(m.Registers[symbolic.SP], v)
}

func (m *machine) pop() symbolic.Value {
	v := m.Load(m.Registers[symbolic.SP])
	m.Registers[symbolic.SP] = m.Registers[symbolic.SP].Plus(8)
	return v
}

// general returns the register that an operand is, or is a part of.
func general(arg x86asm.Arg) (r symbolic.Register, whole bool) {
	byEncoding := [...]symbolic.Register{rax, rcx, rdx, rbx, symbolic.SP, symbolic.FP, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15}
	switch reg, _ := arg.(x86asm.Reg); {
	case x86asm.RAX <= reg && reg <= x86asm.R15:
		return byEncoding[reg-x86asm.RAX], true
	case x86asm.EAX <= reg && reg <= x86asm.R15L:
		return byEncoding[reg-x86asm.EAX], false
	}
	return symbolic.Unknown, false
}

func (m *machine) address(arg x86asm.Arg) symbolic.Value {
	mem, ok := arg.(x86asm.Mem)
	if !ok || mem.Index != 0 || mem.Segment != 0 {
		return symbolic.Value{}
	}
	if base, whole := general(mem.Base); whole {
		return m.Registers[base].Plus(int32(mem.Disp))
	}
	return symbolic.Value{}
}

func (m *machine) read(arg x86asm.Arg) symbolic.Value {
	if r, whole := general(arg); whole {
		return m.Registers[r]
	}
	return m.Load(m.address(arg))
}

func (m *machine) write(arg x86asm.Arg, v symbolic.Value) {
	if r, whole := general(arg); whole {
		m.Set(r, v)
	} else if r != symbolic.Unknown {
		m.Set(r, symbolic.Value{})
	} else {
		m.Store(m.address(arg), v)
	}
}

// executeX86 applies an instruction that is not a jump or a return.
func (m *machine) executeX86(inst *x86asm.Inst) {
	to, from := inst.Args[0], inst.Args[1]
	switch inst.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP:
	case x86asm.PUSH:
		m.push(m.read(to))
	case x86asm.POP:
		m.write(to, m.pop())
	case x86asm.PUSHF, x86asm.PUSHFQ:
		m.push(symbolic.Value{})
	case x86asm.POPF, x86asm.POPFQ:
		m.pop()
	case x86asm.LEAVE:
		m.Set(symbolic.SP, m.Registers[symbolic.FP])
		m.Set(symbolic.FP, m.pop())
	case x86asm.LEA:
		m.write(to, m.address(from))
	case x86asm.MOV:
		m.write(to, m.read(from))
	case x86asm.ADD, x86asm.SUB:
		n, constant := from.(x86asm.Imm)
		if inst.Op == x86asm.SUB {
			n = -n
		}
		if constant {
			m.write(to, m.read(to).Plus(int32(n)))
		} else {
			m.write(to, symbolic.Value{})
		}
	case x86asm.CALL:
		for _, r := range [...]symbolic.Register{rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11} {
			m.Registers[r] = symbolic.Value{}
		}
	default:
		r, _ := general(to)
		m.Set(r, symbolic.Value{})
	}
}

func interpretedX86(codelet Code, isEntry bool, pc uint64, interrupted bool) (Phase, []Rule) {
	if isEntry {
		enter := frameStart(codelet)
		if enter == 0 {
			return Outside, append(run(codelet, pc, runOptions{budget: codeletBudget}).exits(JavaCall), frameless(code.AMD64, JavaCall))
		}
		if pc <= enter {
			ahead := run(codelet, pc, runOptions{budget: codeletBudget, goal: enter})
			if ahead.ending != reachedGoal { // it followed the way to a StackOverflowError
				return Entering, ahead.exits(JavaCall)
			}
			rule := ahead.builtFrame(16, JavaCall)
			rule.SP = ahead.Registers[r13]
			return Entering, []Rule{rule}
		}
	}
	if interrupted && afterLeave(codelet, pc) {
		return Outside, run(codelet, pc, runOptions{budget: codeletBudget, straight: true}).exits(JavaCall)
	}
	built := interpreterFrame(symbolic.In(symbolic.FP))
	if isEntry && interrupted {
		// The caller's SP is the first thing to be pushed, and until then the slot is outside the stack.
		begun := built
		begun.SP = symbolic.In(r13)
		return Running, []Rule{built, begun}
	}
	return Running, []Rule{built}
}

// frameStart returns the address of the "mov rbp, rsp" that starts an interpreter frame, or 0.
func frameStart(codelet Code) uint64 {
	// push rax; push rbp; mov rbp, rsp, in either encoding
	for _, signature := range [...]string{"\x50\x55\x48\x8b\xec", "\x50\x55\x48\x89\xe5"} {
		if at := bytes.Index(codelet.Bytes, []byte(signature)); at >= 0 {
			return codelet.Address + uint64(at) + 2
		}
	}
	return 0
}

// afterLeave reports whether pc is among the instructions that follow the removal of a frame: a leave, then a move of the
// caller's SP into place, then a jump or a return.
func afterLeave(codelet Code, pc uint64) bool {
	const leave, reach, maxInstructions = 0xc9, 64, 16
	for at := pc - 1; at+reach >= pc && at >= codelet.Address && at < pc; at-- {
		if b := codelet.from(at); len(b) == 0 || b[0] != leave {
			continue
		}
		var passedPC, movedSP bool
		next := at + 1
		for range maxInstructions {
			passedPC = passedPC || next == pc
			inst, ok := decode(codelet.from(next))
			if !ok || inst.Op == x86asm.CALL {
				break
			}
			if inst.Op == x86asm.JMP || inst.Op == x86asm.RET {
				if passedPC && movedSP {
					return true
				}
				break
			}
			movedSP = movedSP || inst.Op == x86asm.MOV && inst.Args[0] == x86asm.RSP
			next += uint64(inst.Len)
		}
	}
	return false
}

func callBeforeX86(c Code, pc uint64) (target uint64, isCall bool) {
	if b := c.from(pc - 13); len(b) >= 13 && string(b[:2]) == "\x49\xba" && string(b[10:13]) == "\x41\xff\xd2" {
		return binary.LittleEndian.Uint64(b[2:]), true // mov r10, target; call r10
	}
	if b := c.from(pc - 5); len(b) >= 5 && b[0] == 0xe8 {
		return pc + uint64(int32(binary.LittleEndian.Uint32(b[1:]))), true
	}
	if end := pc - c.Address; end <= uint64(len(c.Bytes)) {
		return 0, frame.EndsInCall(code.AMD64, c.Bytes[:end])
	}
	return 0, false
}

func returnBarrierX86(c Code, pc uint64) (entryOffset uint32) {
	rest, ok := bytes.CutPrefix(c.from(pc), []byte("\x49\x8b\xa7")) // mov rsp, [r15+offset]
	if !ok || len(rest) < 4 {
		return 0
	}
	return binary.LittleEndian.Uint32(rest)
}
