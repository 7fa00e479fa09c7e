package frames

import "slices"

// Method is the shape of a compiled method.
type Method struct {
	FrameBytes    uint64
	FrameComplete uint64 // the address from which the frame is built
	OSREntry      uint64 // a second prologue; 0 for none
	IsWrapper     bool   // it wraps a native method, and keeps a frame pointer
}

// How much code the rules for an address need, before and after it.
const (
	MethodBefore, MethodAfter = 16, 384
	StubBefore, StubAfter     = 1024, 3072
)

// AtSafepoint returns the rules for the calls and polls of a compiled method, where its frame is always whole.
func (m Method) AtSafepoint() []Rule {
	switch {
	case m.FrameBytes == 0: // a method handle intrinsic, which only jumps on
		return []Rule{frameless(0, JavaCall)}
	case m.IsWrapper:
		// Continuation.enterSpecial is a wrapper whose SP moves with the arguments of the frames above it.
		return []Rule{FramePointer(JavaCall), Fixed(m.FrameBytes, JavaCall)}
	}
	return []Rule{Fixed(m.FrameBytes, JavaCall)}
}

// At returns the rules for any other address of a compiled method, or nil if they are those of AtSafepoint.
func (m Method) At(c Code, pc uint64, interrupted bool) []Rule {
	const (
		epilogue    = 6  // instructions
		slowPath    = 64 // likewise
		osrPrologue = 64 // bytes
	)
	if m.FrameBytes == 0 {
		return nil
	}
	var rules []Rule
	switch {
	case pc < m.FrameComplete:
		ahead := run(c, pc, course{budget: slowPath, goal: m.FrameComplete})
		if ahead.ending == arrived {
			return []Rule{ahead.builtFrame(m.FrameBytes, JavaCall)}
		}
		return append(ahead.exits(JavaCall), frameless(0, JavaCall))
	case !interrupted:
		// A collector's barrier saves registers below the frame, calls out, restores them and jumps back.
		if ahead := run(c, pc, course{budget: slowPath, straight: true}); ahead.ending == jumpedBack {
			rules = append(rules, ahead.builtFrame(m.FrameBytes, JavaCall))
		}
	default:
		ahead := run(c, pc, course{budget: epilogue, straight: true, noCalls: true})
		if ahead.ending == left {
			// Where the frame is gone, its size would lead to the caller's caller, or to something stale.
			return ahead.exits(JavaCall)
		}
		if ahead.registers[rsp] != inRegister(rsp) {
			// Part of the frame is still to be built, or a temporary to be popped, or this is about to change.
			ahead = run(c, pc, course{budget: slowPath, straight: true, noCalls: pc-m.OSREntry < osrPrologue})
			if rules = ahead.exits(JavaCall); ahead.ending != left {
				rules = []Rule{ahead.builtFrame(m.FrameBytes, JavaCall)}
			}
		}
	}
	usual := m.AtSafepoint()
	if len(rules) == 0 || slices.Equal(rules, usual) {
		return nil
	}
	return append(rules, usual...)
}
