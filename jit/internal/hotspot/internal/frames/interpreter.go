package frames

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// codeletBudget is how many of a codelet's instructions are followed.
const codeletBudget = 100

// The slots of an interpreter frame, from FP (frame_x86.hpp, frame_aarch64.hpp).
const (
	senderSPSlot = -8
	methodSlot   = -24
)

// Phase is how far the interpreter is with a method's frame.
type Phase uint8

// The phases.
const (
	Running  Phase = iota // FP points to the frame, though its slots may still be being pushed
	Entering              // there is no frame yet, and the method is in a register
	Outside               // the frame is gone, or this is an intrinsic that needs none
	Nested                // FP points to a frame of a collector's barrier, which links to the method's
)

// Interpreted returns the phase and the rules at an address, given the whole of its codelet.
func Interpreted(codelet Code, isEntry bool, pc uint64, interrupted bool) (Phase, []Rule) {
	if codelet.Arch == code.ARM64 {
		return interpretedARM64(codelet, isEntry, pc)
	}
	return interpretedX86(codelet, isEntry, pc, interrupted)
}

// interpreterFrame is the rule for an interpreter frame at an address.
func interpreterFrame(fp symbolic.Value) Rule {
	return Rule{fp.Plus(8).Loaded(), fp.Plus(senderSPSlot).Loaded(), fp.Loaded(), JavaCall}
}

// Activation returns the Method that the interpreter is working on, and the places where its bytecode pointer may be,
// freshest first. A place that is not known is 0.
func Activation(c *code.Cursor, phase Phase, abi ABI) (method uint64, bytecode [2]uint64, ok bool) {
	if phase == Outside {
		return 0, bytecode, false
	}
	if phase == Entering || phase == Running && c.Exact && c.FP-c.SP < -methodSlot {
		method, ok = symbolic.In(abi.method()).At(c)
		return method, bytecode, ok
	}
	fp := symbolic.In(symbolic.FP)
	if phase == Nested {
		fp = fp.Loaded()
	}
	// The frame's copy of the bytecode pointer is brought up to date only at calls.
	bytecode[0], _ = symbolic.In(abi.bytecode()).At(c)
	if slot := abi.bytecodeSlot(); phase == Nested || c.FP-c.SP >= uint64(-slot) {
		bytecode[1], _ = fp.Plus(slot).Loaded().At(c)
	}
	method, ok = fp.Plus(methodSlot).Loaded().At(c)
	return method, bytecode, ok
}
