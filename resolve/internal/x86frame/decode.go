package x86frame

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/resolve/internal/disasm"
)

// An instruction is reduced to what it does to control flow and to whole words.
type instruction struct {
	op       operation
	size     uint8
	clobbers registerSet // written with values that are not followed
	dst, src operand     // a branch's target is src
}

type operation uint8

const (
	opTrap operation = iota // nothing runs after it: hlt, ud2, int3, or no instruction at all
	opOther
	opNop
	opMove
	opAddress // lea
	opAdd
	opSubtract
	opExchange
	opCompare
	opPush
	opPop
	opLeave
	opSyscall
	opCall
	opJump
	opBranch
	opBranchIfEqual
	opBranchIfUnequal
	opReturn // src is the bytes of arguments that it pops
)

func (op operation) branches() bool { return opBranch <= op && op <= opBranchIfUnequal }

func (op operation) endsBlock() bool { return op == opTrap || op == opJump || op == opReturn }

type operand struct {
	kind     operandKind
	register Register
	number   int64
}

type operandKind uint8

const (
	untracked operandKind = iota // part of a register, a vector register, or indexed memory
	register
	memory   // at register + number
	global   // memory at a fixed address
	constant // for a branch, its target
)

func (in instruction) target() (uint64, bool) { return uint64(in.src.number), in.src.kind == constant }

type registerSet uint16

func setOf(registers ...Register) (set registerSet) {
	for _, r := range registers {
		set |= 1 << r
	}
	return set
}

func (s registerSet) has(r Register) bool { return s>>r&1 != 0 }

func (a *Analyzer) instruction(address uint64) instruction {
	in, ok := a.decoded[address]
	if !ok {
		if len(a.decoded) >= maxCachedDecodes {
			clear(a.decoded)
		}
		in = a.decode(a.image.Code(address), address)
		a.decoded[address] = in
	}
	return in
}

// decode takes vector instructions to leave the general registers alone. The few that write one never write a stack or
// frame pointer, and a callee-saved register is restored afterwards.
func (a *Analyzer) decode(code []byte, address uint64) instruction {
	if bytes.HasPrefix(code, []byte{0, 0}) { // padding, though it is an add
		return instruction{op: opTrap, size: 1}
	}
	inst := disasm.NextX86(code, int(a.word*8))
	if inst.Len == 0 {
		return instruction{op: opTrap, size: 1}
	}
	next := address + uint64(inst.Len)
	in := instruction{op: opOther, size: uint8(inst.Len), dst: a.operand(inst, 0, next), src: a.operand(inst, 1, next)}
	written, writes := a.container(inst.Args[0])
	switch inst.Op {
	case x86asm.HLT, x86asm.UD0, x86asm.UD1, x86asm.UD2, x86asm.LRET, x86asm.LJMP, x86asm.IRET, x86asm.IRETD, x86asm.IRETQ:
		in.op = opTrap
	case x86asm.INT:
		if in.op = opTrap; in.dst.number == 0x80 {
			in.op, in.clobbers = opSyscall, setOf(AX)
		}
	case x86asm.SYSCALL:
		in.op, in.clobbers = opSyscall, setOf(AX, CX, R8+3)
	case x86asm.NOP:
		in.op = opNop
	case x86asm.RET:
		in.op, in.src = opReturn, in.dst
	case x86asm.CALL:
		const pop = 0x58
		in.op, in.src = opCall, in.dst
		if rest := code[inst.Len:]; in.src == (operand{kind: constant, number: int64(next)}) && len(rest) > 0 && rest[0]&^7 == pop {
			in.op = opPush // the way to read the PC in 32-bit code
		}
	case x86asm.JMP:
		in.op, in.src = opJump, in.dst
	case x86asm.JE:
		in.op, in.src = opBranchIfEqual, in.dst
	case x86asm.JNE:
		in.op, in.src = opBranchIfUnequal, in.dst
	case x86asm.PUSH, x86asm.PUSHF, x86asm.PUSHFD, x86asm.PUSHFQ:
		in.op, in.src = opPush, in.dst
	case x86asm.POP, x86asm.POPF, x86asm.POPFD, x86asm.POPFQ:
		in.op = opPop
	case x86asm.LEAVE:
		in.op = opLeave
	case x86asm.ENTER, x86asm.PUSHA, x86asm.PUSHAD, x86asm.POPA, x86asm.POPAD:
		in.clobbers = ^registerSet(0)
	case x86asm.CMP:
		in.op = opCompare
	case x86asm.TEST, x86asm.BT:
	case x86asm.MUL, x86asm.DIV, x86asm.IDIV, x86asm.CWD, x86asm.CDQ, x86asm.CQO, x86asm.CBW, x86asm.CWDE, x86asm.CDQE,
		x86asm.RDTSC, x86asm.XGETBV:
		in.clobbers = setOf(AX, DX)
	case x86asm.CPUID, x86asm.RDTSCP:
		in.clobbers = setOf(AX, BX, CX, DX)
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ:
		in.clobbers = setOf(CX, SI, DI)
	default:
		if _, relative := inst.Args[0].(x86asm.Rel); relative {
			in.op, in.src = opBranch, in.dst
		} else if in.op = dataOperation(inst.Op, in); in.op == opOther && writes {
			in.clobbers = setOf(written)
		}
		if second, ok := a.container(inst.Args[1]); ok && in.op == opOther && (inst.Op == x86asm.XCHG || inst.Op == x86asm.XADD) {
			in.clobbers |= setOf(second)
		}
		// Writing the low half of a register clears the rest, which is how a system call's number is set.
		if inst.Op == x86asm.MOV && writes && in.src.kind == constant && inst.DataSize >= 32 && in.size >= 5 {
			in.op, in.dst, in.clobbers = opMove, operand{kind: register, register: written}, 0
		}
	}
	return in
}

func dataOperation(op x86asm.Op, in instruction) operation {
	switch toRegister := in.dst.kind == register; {
	case op == x86asm.LEA && toRegister && in.src.kind == memory && in.src.register == in.dst.register && in.src.number == 0:
		return opNop // the padding of 32-bit code
	case op == x86asm.MOV && (toRegister || in.dst.kind == memory):
		return opMove
	case op == x86asm.XCHG && (toRegister || in.dst.kind == memory):
		if in.src.kind == register {
			return opExchange
		}
	case op == x86asm.LEA && toRegister:
		return opAddress
	case op == x86asm.ADD && toRegister:
		return opAdd
	case op == x86asm.SUB && toRegister:
		return opSubtract
	}
	return opOther
}

func (a *Analyzer) operand(inst x86asm.Inst, i int, next uint64) operand {
	switch arg := inst.Args[i].(type) {
	case x86asm.Reg:
		if r, ok := a.wholeRegister(arg); ok {
			return operand{kind: register, register: r}
		}
	case x86asm.Imm:
		return operand{kind: constant, number: int64(int32(arg))}
	case x86asm.Rel:
		return operand{kind: constant, number: int64(next) + int64(arg)}
	case x86asm.Mem:
		base, based := a.wholeRegister(arg.Base)
		switch {
		case arg.Index != 0 || arg.Segment == x86asm.FS || arg.Segment == x86asm.GS:
		case arg.Base == x86asm.RIP || arg.Base == 0:
			return operand{kind: global}
		case based:
			return operand{kind: memory, register: base, number: int64(int32(arg.Disp))}
		}
	}
	return operand{}
}

func (a *Analyzer) wholeRegister(r x86asm.Reg) (Register, bool) {
	first := x86asm.RAX
	if a.word == 4 {
		first = x86asm.EAX
	}
	return Register(r - first), first <= r && r < first+RegisterCount
}

// container returns the general register of which an argument is all or part.
func (a *Analyzer) container(arg x86asm.Arg) (Register, bool) {
	switch r, _ := arg.(x86asm.Reg); {
	case x86asm.AL <= r && r <= x86asm.BH:
		return Register(r-x86asm.AL) % 4, true
	case x86asm.SPB <= r && r <= x86asm.R15B:
		return SP + Register(r-x86asm.SPB), true
	case x86asm.AX <= r && r <= x86asm.R15:
		return Register(r-x86asm.AX) % RegisterCount, true
	}
	return 0, false
}
