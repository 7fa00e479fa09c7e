// Package winunwind reads the unwind information of Windows on x86-64, which .NET keeps for its code on Linux too.
package winunwind

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/code"
)

// MaxInfoBytes is the most of an UNWIND_INFO that is read, and EpilogueBytes the most of the code at a PC.
const MaxInfoBytes, EpilogueBytes = 4 + 2*255, 32

// Slot is a word on the stack, by its distance from SP or FP.
type Slot struct {
	FromFP bool
	Offset int64
}

func (s Slot) address(c *code.Cursor) uint64 {
	if s.FromFP {
		return c.FP + uint64(s.Offset)
	}
	return c.SP + uint64(s.Offset)
}

// Rule says where a frame keeps its caller's registers. The zero value is that of a function's first instruction.
type Rule struct {
	ReturnAddress, FP Slot
	SavesFP           bool
}

// Caller applies the rule. It fails where the stack was not copied.
func (r Rule) Caller(c *code.Cursor) (pc, sp, fp uint64, ok bool) {
	at := r.ReturnAddress.address(c)
	if pc, ok = c.Word(at); !ok || at < c.SP {
		return 0, 0, 0, false
	}
	if fp = c.FP; r.SavesFP {
		fp, ok = c.Word(r.FP.address(c))
	}
	return pc, at + 8, fp, ok
}

// The operations of an UNWIND_CODE. The last is .NET's own.
const (
	pushRegister = iota
	allocateLarge
	allocateSmall
	setFP
	saveRegister
	saveRegisterFar
	saveVector    = 8
	saveVectorFar = 9
	setFPLarge    = 11
)

const rbp = 5

// At returns the rule at an offset into a function, anywhere but in an epilogue.
func At(info []byte, offset uint64) (rule Rule, ok bool) {
	const version, chained = 1, 4 << 3
	if len(info) < 4 || info[0]&7 != version || info[0]&chained != 0 || len(info) < 4+2*int(info[2]) {
		return Rule{}, false
	}
	frameRegister, frameOffset := info[3]&15, 16*int64(info[3]>>4)
	top := &rule.ReturnAddress
	// The codes undo the prologue, from its last instruction to its first.
	for codes := info[4 : 4+2*int(info[2])]; len(codes) > 0; {
		done, operation, argument := uint64(codes[0]) <= offset, codes[1]&15, codes[1]>>4
		size, known := operandBytes(operation, argument)
		if !known || len(codes) < 2+size {
			return Rule{}, false
		}
		var raw [4]byte
		copy(raw[:], codes[2:2+size])
		operand := int64(binary.LittleEndian.Uint32(raw[:]))
		if codes = codes[2+size:]; size == 2 {
			operand *= 8
		}
		if !done {
			continue
		}
		switch operation {
		case pushRegister:
			if argument == rbp {
				rule.FP, rule.SavesFP = *top, true
			}
			top.Offset += 8
		case allocateSmall:
			top.Offset += 8 + 8*int64(argument)
		case allocateLarge:
			top.Offset += operand
		case setFP, setFPLarge:
			if operation == setFPLarge {
				frameOffset = 16 * operand
			}
			if *top = (Slot{true, -frameOffset}); frameRegister != rbp {
				return Rule{}, false
			}
		case saveRegister, saveRegisterFar:
			if argument == rbp {
				rule.FP, rule.SavesFP = Slot{top.FromFP, top.Offset + operand}, true
			}
		}
	}
	return rule, true
}

func operandBytes(operation, argument byte) (size int, known bool) {
	switch operation {
	case pushRegister, allocateSmall, setFP:
		return 0, true
	case allocateLarge:
		return 2 + 2*int(argument&1), true
	case saveRegister, saveVector:
		return 2, true
	case saveRegisterFar, saveVectorFar, setFPLarge:
		return 4, true
	}
	return 0, false
}

// InEpilogue returns the rule for instructions that only pop registers and then leave the function, whose unwind codes no
// longer hold. before and after are the function's bytes on either side of them.
func InEpilogue(instructions []byte, before, after int64) (rule Rule, ok bool) {
	for at := 0; at < len(instructions); {
		inst, err := x86asm.Decode(instructions[at:], 64)
		if err != nil {
			break
		}
		switch next := at + inst.Len; inst.Op {
		case x86asm.POP:
			if inst.Args[0] == x86asm.RBP {
				rule.FP, rule.SavesFP = rule.ReturnAddress, true
			}
			rule.ReturnAddress.Offset, at = rule.ReturnAddress.Offset+8, next
		case x86asm.RET:
			return rule, true
		case x86asm.JMP:
			if distance, direct := inst.Args[0].(x86asm.Rel); direct {
				target := int64(next) + int64(distance)
				return rule, at > 0 || target < -before || target >= after
			}
			// A tail call through a register has the prefix REX.W, which tells it from the jump of a switch.
			return rule, at > 0 || instructions[0]&0xf8 == 0x48 || bytes.HasPrefix(instructions, []byte("\xff\x25"))
		default:
			return Rule{}, false
		}
	}
	return Rule{}, false
}
