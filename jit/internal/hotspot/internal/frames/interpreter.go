package frames

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/proffs/proffs/jit/internal/code"
)

// The slots of an interpreter frame, from FP (frame_x86.hpp).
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
)

// Interpreted returns the phase and the rules at an address, given the whole of its codelet.
func Interpreted(codelet Code, isEntry bool, pc uint64, interrupted bool) (Phase, []Rule) {
	const budget = 100
	if isEntry {
		enter := frameStart(codelet)
		if enter == 0 {
			return Outside, append(run(codelet, pc, runOptions{budget: budget}).exits(JavaCall), frameless(0, JavaCall))
		}
		if pc <= enter {
			ahead := run(codelet, pc, runOptions{budget: budget, goal: enter})
			if ahead.ending != reachedGoal { // it followed the way to a StackOverflowError
				return Entering, ahead.exits(JavaCall)
			}
			rule := ahead.builtFrame(16, JavaCall)
			rule.SP = ahead.registers[r13]
			return Entering, []Rule{rule}
		}
	}
	if interrupted && afterLeave(codelet, pc) {
		return Outside, run(codelet, pc, runOptions{budget: budget, straight: true}).exits(JavaCall)
	}
	built := framePointer(JavaCall)
	built.SP = onStack(rbp, senderSPSlot)
	if isEntry && interrupted {
		// The caller's SP is the first thing to be pushed, and until then the slot is outside the stack.
		begun := built
		begun.SP = inRegister(r13)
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

// Activation returns the Method that the interpreter is working on, and the places where its bytecode pointer may be,
// freshest first. A place that is not known is 0.
func Activation(c *code.Cursor, phase Phase, bytecodeSlot int32) (method uint64, bytecode [2]uint64, ok bool) {
	if phase == Outside {
		return 0, bytecode, false
	}
	if phase == Entering || c.Exact && c.FP-c.SP < -methodSlot {
		method, ok = inRegister(rbx).At(c)
		return method, bytecode, ok
	}
	// r13 is the bytecode pointer. The frame's copy of it is brought up to date only at calls.
	bytecode[0], _ = inRegister(r13).At(c)
	if c.FP-c.SP >= uint64(-bytecodeSlot) {
		bytecode[1], _ = onStack(rbp, bytecodeSlot).At(c)
	}
	method, ok = onStack(rbp, methodSlot).At(c)
	return method, bytecode, ok
}
