// Package frames works out, from HotSpot's instructions, where the caller of a frame may be.
//
// HotSpot records a frame's size only for the body of compiled code. Anywhere else (prologues, epilogues, adapters,
// stubs, the interpreter's entries and returns) this package executes the code symbolically from the PC until it
// returns, jumps away or has built its frame. The results are unwind rules, best first, that depend only on the code.
// They are candidates: whoever applies one must check that it leads to a call site of the kind that the rule names.
package frames

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// Caller is the kind of call site that a rule must lead to.
type Caller uint8

// The kinds of call site.
const (
	JavaCall     Caller = iota // one that runs Java methods
	AnyCall                    // that, or any call instruction in generated code
	NativeCall                 // that, or native code
	CallToHere                 // a call whose target is in the callee's blob
	CompiledCall               // a Java call in compiled code
	AlignedCall                // a Java call that leaves SP a multiple of 16, as all of compiled code do
)

// Rule gives the registers of a frame's caller.
type Rule struct {
	PC, SP, FP symbolic.Value
	Caller     Caller
}

// Fixed is the rule for a built frame of a known size, which counts the return address and the saved FP.
func Fixed(frameBytes uint64, caller Caller) Rule {
	size := int32(frameBytes)
	return Rule{symbolic.OnStack(symbolic.SP, size-8), symbolic.In(symbolic.SP).Plus(size), symbolic.OnStack(symbolic.SP, size-16), caller}
}

// framePointer is the rule for a frame that FP points to.
func framePointer(caller Caller) Rule {
	return Rule{symbolic.OnStack(symbolic.FP, 8), symbolic.In(symbolic.FP).Plus(16), symbolic.OnStack(symbolic.FP, 0), caller}
}

// frameless is the rule for code that has left all as it was at its entry.
func frameless(arch code.Arch, caller Caller) Rule { return start(arch).returned(caller) }

// Code is a piece of a blob.
type Code struct {
	ABI
	Address uint64
	Bytes   []byte
	// BlobStart and BlobEnd bound the blob's code. A jump beyond them is a tail call.
	BlobStart, BlobEnd uint64
}

// from returns the bytes at an address, which are none if it is outside the piece.
func (c Code) from(address uint64) []byte {
	if offset := address - c.Address; offset < uint64(len(c.Bytes)) {
		return c.Bytes[offset:]
	}
	return nil
}
