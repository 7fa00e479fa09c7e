package frames

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// Stub is the frame layout of generated code that is neither a method nor the interpreter.
type Stub struct {
	FrameBytes uint64 // 0 if it has no frame of fixed size
	Kind       StubKind
}

// StubKind tells stubs apart by who calls them.
type StubKind uint8

// The kinds of stub.
const (
	Routine     StubKind = iota // called by generated code, and perhaps by the JVM
	Dispatch                    // on the way from a Java call to its method
	Adapter                     // the same, and converts between compiled and interpreted calls (i2c, c2i)
	Deoptimizer                 // replaces its caller's frame with others
	Upcall                      // called by native code
)

// At returns the rules for an address of the stub.
func (s Stub) At(c Code, pc uint64, interrupted bool) []Rule {
	const budget, maxPushed = 400, 24
	switch s.Kind {
	case Deoptimizer:
		// Once the deoptimizer has removed the compiled frame, the frames that replace it are half built, so only a
		// compiled caller is accepted.
		if interrupted && c.Arch == code.ARM64 { // the link register outlasts the SP that goes with it
			return nil
		} else if interrupted {
			return []Rule{frameless(c.Arch, CompiledCall)}
		}
		return []Rule{Fixed(s.FrameBytes, CompiledCall)}
	case Upcall:
		if !interrupted {
			return []Rule{framePointer(NativeCall)}
		}
	case Routine:
		if !interrupted && s.FrameBytes > 0 {
			return []Rule{Fixed(s.FrameBytes, AnyCall), framePointer(CallToHere)}
		}
	}

	ahead := run(c, pc, runOptions{budget: budget, toReturn: s.Kind == Routine})
	switch s.Kind {
	case Adapter:
		rules := []Rule{ahead.returned(JavaCall), frameless(c.Arch, JavaCall)}
		if ahead.ending == jumpedIndirect {
			// The arguments have been moved, and the interpreter is told in a register where the caller's frame ends.
			rules[0].SP = ahead.Registers[c.senderSP()]
		}
		return rules
	case Dispatch:
		return append(ahead.exits(JavaCall), frameless(c.Arch, JavaCall))
	}
	caller := AnyCall
	if s.FrameBytes == 0 || s.Kind == Upcall {
		caller = NativeCall
	}
	// Some routines are too long to run through. Most of those keep a frame pointer, and the rest push a few registers.
	rules := append(ahead.exits(caller), framePointer(CallToHere))
	if c.Arch == code.ARM64 { // where the link register does not show how many
		return rules
	}
	pushed := int32(maxPushed)
	if ahead.ending == exited {
		pushed = 2
	}
	for words := range pushed {
		rules = append(rules, Rule{symbolic.OnStack(symbolic.SP, 8*words), symbolic.In(symbolic.SP).Plus(8*words + 8), symbolic.In(symbolic.FP), CallToHere})
	}
	return rules
}

// CallBefore reports whether a call instruction ends at pc, and its target if the code says (else 0).
func CallBefore(c Code, pc uint64) (target uint64, isCall bool) {
	if c.Arch == code.ARM64 {
		return callBeforeARM64(c, pc)
	}
	return callBeforeX86(c, pc)
}
