package frames

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// machine is the symbolic state after some instructions, in terms of the state at the PC. It models only the
// instructions that move return addresses and stack pointers; whatever else is written becomes unknown.
type machine struct {
	registers [firstOpaque]Value
	stores    []store
	opaque    register // the next opaque base
}

type store struct{ address, value Value }

func start() *machine {
	m := &machine{opaque: firstOpaque}
	for r := rax; r < firstOpaque; r++ {
		m.registers[r] = inRegister(r)
	}
	return m
}

func (m *machine) clone() *machine {
	copied := *m
	copied.stores = slices.Clip(m.stores)
	return &copied
}

func (m *machine) load(address Value) Value {
	if address.base == unknown {
		return Value{}
	}
	for _, s := range slices.Backward(m.stores) {
		if s.address == address {
			return s.value
		}
	}
	return address.loaded()
}

func (m *machine) set(r register, v Value) {
	if r == rsp && v.base == unknown && m.opaque != unknown {
		// What is pushed from here on can still be popped.
		v = inRegister(m.opaque)
		m.opaque++
	}
	if r != unknown {
		m.registers[r] = v
	}
}

func (m *machine) push(v Value) {
	m.registers[rsp] = m.registers[rsp].plus(-8)
	m.stores = append(m.stores, store{m.registers[rsp], v})
}

func (m *machine) pop() Value {
	v := m.load(m.registers[rsp])
	m.registers[rsp] = m.registers[rsp].plus(8)
	return v
}

// general returns the register that an operand is, or is a part of.
func general(arg x86asm.Arg) (r register, whole bool) {
	byEncoding := [...]register{rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15}
	switch reg, _ := arg.(x86asm.Reg); {
	case x86asm.RAX <= reg && reg <= x86asm.R15:
		return byEncoding[reg-x86asm.RAX], true
	case x86asm.EAX <= reg && reg <= x86asm.R15L:
		return byEncoding[reg-x86asm.EAX], false
	}
	return unknown, false
}

func (m *machine) address(arg x86asm.Arg) Value {
	mem, ok := arg.(x86asm.Mem)
	if !ok || mem.Index != 0 || mem.Segment != 0 {
		return Value{}
	}
	if base, whole := general(mem.Base); whole {
		return m.registers[base].plus(int32(mem.Disp))
	}
	return Value{}
}

func (m *machine) read(arg x86asm.Arg) Value {
	if r, whole := general(arg); whole {
		return m.registers[r]
	}
	return m.load(m.address(arg))
}

func (m *machine) write(arg x86asm.Arg, v Value) {
	if r, whole := general(arg); whole {
		m.set(r, v)
	} else if r != unknown {
		m.set(r, Value{})
	} else if address := m.address(arg); address.base != unknown {
		m.stores = append(m.stores, store{address, v})
	}
}

// execute applies an instruction that is not a jump or a return.
func (m *machine) execute(inst *x86asm.Inst) {
	to, from := inst.Args[0], inst.Args[1]
	switch inst.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP:
	case x86asm.PUSH:
		m.push(m.read(to))
	case x86asm.POP:
		m.write(to, m.pop())
	case x86asm.PUSHF, x86asm.PUSHFQ:
		m.push(Value{})
	case x86asm.POPF, x86asm.POPFQ:
		m.pop()
	case x86asm.LEAVE:
		m.set(rsp, m.registers[rbp])
		m.set(rbp, m.pop())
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
			m.write(to, m.read(to).plus(int32(n)))
		} else {
			m.write(to, Value{})
		}
	case x86asm.CALL:
		for _, r := range [...]register{rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11} {
			m.registers[r] = Value{}
		}
	default:
		r, _ := general(to)
		m.set(r, Value{})
	}
}

// returned is the rule for a machine whose return address is on top of the stack.
func (m *machine) returned(caller Caller) Rule {
	sp := m.registers[rsp]
	return Rule{m.load(sp), sp.plus(8), m.registers[rbp], caller}
}

// builtFrame is the rule for a machine that is in the body of a frame of fixed size.
func (m *machine) builtFrame(frameBytes uint64, caller Caller) Rule {
	top := m.registers[rsp].plus(int32(frameBytes))
	return Rule{m.load(top.plus(-8)), top, m.load(top.plus(-16)), caller}
}
