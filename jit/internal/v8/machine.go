package v8

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	maxInstructions = 400 // on all paths together
	maxStores       = 24
	spRegister      = 4 // in x86's own order
	fpRegister      = 5
)

// dwarfNumbers is by x86's own order of registers.
var dwarfNumbers = [16]int{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// value is a word that may not be known.
type value struct {
	word  uint64
	known bool
}

func (v value) plus(n int64) value { return value{v.word + uint64(n), v.known} }

// machine runs instructions on a sample's registers and stack, as far as they only move words about.
type machine struct {
	cursor    *code.Cursor
	pc        uint64
	registers [16]value
	stores    [maxStores]struct {
		address uint64
		value
	}
	stored    int
	madeFrame bool // the frame pointer is of a frame that the sample does not have yet
	moved     int  // how many times the stack pointer has had to be made up
}

// leave follows the code from a cursor to a return, a tail call or the making of a frame, and moves the cursor to the
// address that is then on top of the stack. Any path will do, since all lead to the same caller.
func leave(c *code.Cursor, textAt func(uint64) ([16]byte, bool), isReturn returnCheck) bool {
	first := machine{cursor: c, pc: c.PC}
	for i, number := range dwarfNumbers {
		if number < len(c.Registers) {
			first.registers[i] = value{c.Registers[number], true}
		}
	}
	first.registers[spRegister], first.registers[fpRegister] = value{c.SP, true}, value{c.FP, true}
	seen := map[uint64]bool{}
	for paths := []machine{first}; len(paths) > 0 && len(seen) < maxInstructions; {
		m := &paths[len(paths)-1]
		text, ok := textAt(m.pc)
		inst, err := x86asm.Decode(text[:], 64)
		if !ok || err != nil || seen[m.pc] || inst.Op == x86asm.INT || inst.Op == x86asm.UD2 || m.stored == maxStores {
			paths = paths[:len(paths)-1]
			continue
		}
		seen[m.pc] = true
		m.pc += uint64(inst.Len)
		switch distance, direct := inst.Args[0].(x86asm.Rel); {
		case inst.Op == x86asm.RET, inst.Op == x86asm.JMP && !direct:
			if m.returns(isReturn) {
				return true
			} else if inst.Op == x86asm.RET && m.justPushed() { // a jump, written so that it pairs with an earlier call
				if m.registers[spRegister].word += 8; m.returns(isReturn) {
					return true
				}
			}
			paths = paths[:len(paths)-1]
		case inst.Op == x86asm.JMP:
			m.pc += uint64(distance)
		case direct && inst.Op != x86asm.CALL:
			next := *m
			m.pc += uint64(distance)
			paths = append(paths, next)
		default:
			if m.run(&inst); inst.Args[0] == x86asm.RBP && m.madeFrame && m.returns(isReturn) {
				return true
			}
		}
	}
	return false
}

func (m *machine) justPushed() bool {
	return m.stored > 0 && m.stores[m.stored-1].address == m.registers[spRegister].word
}

func (m *machine) returns(isReturn returnCheck) bool {
	pc, fp := m.load(m.registers[spRegister]), m.registers[fpRegister]
	if m.madeFrame {
		pc, fp = m.load(fp.plus(8)), m.load(fp)
	}
	return pc.known && fp.known && returnTo(m.cursor, pc.word, fp.word, isReturn)
}

func (m *machine) run(inst *x86asm.Inst) {
	sp := &m.registers[spRegister]
	switch to, from := inst.Args[0], inst.Args[1]; inst.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.NOP:
	case x86asm.PUSH:
		pushed := m.get(to, inst)
		*sp = sp.plus(-8)
		m.store(*sp, pushed)
	case x86asm.LEAVE:
		*sp, to = m.registers[fpRegister], x86asm.RBP
		fallthrough
	case x86asm.POP:
		popped := m.load(*sp)
		*sp = sp.plus(8)
		m.set(to, popped)
	case x86asm.MOV:
		m.set(to, m.get(from, inst))
		m.madeFrame = m.madeFrame || to == x86asm.RBP && from == x86asm.RSP
	case x86asm.LEA:
		address, _ := from.(x86asm.Mem)
		m.set(to, m.address(address))
	case x86asm.ADD, x86asm.SUB:
		amount, constant := from.(x86asm.Imm)
		if inst.Op == x86asm.SUB {
			amount = -amount
		}
		sum := m.get(to, inst).plus(int64(amount))
		m.set(to, value{sum.word, sum.known && constant})
	case x86asm.CALL: // V8's callees keep only the frame pointer, and may pop their arguments
		m.registers = [16]value{fpRegister: m.registers[fpRegister]}
	case x86asm.XOR:
		m.set(to, value{})
		if r, _ := to.(x86asm.Reg); to == from && x86asm.EAX <= r && r <= x86asm.R15 {
			number, _, _ := registerOf(r)
			m.registers[number] = value{known: true}
		}
	case x86asm.XCHG:
		m.set(from, value{})
		fallthrough
	default:
		m.set(to, value{})
	}
	if !sp.known { // what is pushed from here on can still be found, in a place that is in no real stack
		m.moved++
		*sp = value{1<<63 | uint64(m.moved)<<32, true}
	}
}

// registerOf returns the number of the general register that an operand is all or part of.
func registerOf(operand x86asm.Arg) (number int, whole, ok bool) {
	switch r, _ := operand.(x86asm.Reg); {
	case x86asm.AX <= r && r <= x86asm.R15:
		return int(r-x86asm.AX) % 16, r >= x86asm.RAX, true
	case x86asm.AH <= r && r <= x86asm.R15B:
		return int(r - x86asm.AH), false, true
	case x86asm.AL <= r && r < x86asm.AH:
		return int(r - x86asm.AL), false, true
	}
	return 0, false, false
}

func (m *machine) get(operand x86asm.Arg, inst *x86asm.Inst) value {
	if address, ok := operand.(x86asm.Mem); ok && inst.MemBytes == 8 {
		return m.load(m.address(address))
	}
	return m.register(operand)
}

func (m *machine) register(operand x86asm.Arg) value {
	if number, whole, _ := registerOf(operand); whole {
		return m.registers[number]
	}
	return value{}
}

func (m *machine) set(operand x86asm.Arg, v value) {
	if number, whole, ok := registerOf(operand); ok {
		m.registers[number] = value{v.word, v.known && whole}
		m.madeFrame = m.madeFrame && number != fpRegister
	} else if address, ok := operand.(x86asm.Mem); ok {
		m.store(m.address(address), v)
	}
}

func (m *machine) address(operand x86asm.Mem) value {
	base, index := m.register(operand.Base), value{known: true}
	if operand.Index != 0 {
		index = m.register(operand.Index)
	}
	word := base.word + index.word*uint64(operand.Scale) + uint64(int32(operand.Disp))
	return value{word, base.known && index.known && operand.Segment == 0}
}

func (m *machine) load(address value) value {
	if !address.known {
		return value{}
	}
	for _, store := range slices.Backward(m.stores[:m.stored]) {
		if store.address == address.word {
			return store.value
		}
	}
	word, copied := m.cursor.Word(address.word)
	return value{word, copied}
}

func (m *machine) store(address, v value) {
	if address.known {
		m.stores[m.stored].address, m.stores[m.stored].value = address.word, v
		m.stored++
	}
}
