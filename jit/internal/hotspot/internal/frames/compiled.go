package frames

import (
	"bytes"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// Method is the frame layout of an nmethod.
type Method struct {
	Arch          code.Arch
	FrameBytes    uint64
	FrameComplete uint64 // the address from which the frame is built
	OSREntry      uint64 // the entry for on-stack replacement, which has its own prologue; 0 for none
	IsWrapper     bool   // it wraps a native method, and keeps a frame pointer
}

// How much code the rules for an address need, before and after it.
const (
	MethodBefore, MethodAfter = 128, 384
	StubBefore, StubAfter     = 1024, 3072
)

// AtSafepoint returns the rules for the calls and polls of a compiled method, where its frame is always whole.
func (m Method) AtSafepoint() []Rule {
	switch {
	case m.FrameBytes == 0: // a method handle intrinsic, which only jumps on
		return []Rule{frameless(m.Arch, JavaCall)}
	case m.IsWrapper:
		// Continuation.enterSpecial is a wrapper whose SP moves with the arguments of the frames above it.
		return []Rule{framePointer(JavaCall), Fixed(m.FrameBytes, JavaCall)}
	}
	return []Rule{Fixed(m.FrameBytes, JavaCall)}
}

// At returns the rules for any other address of a compiled method, or nil if they are those of AtSafepoint.
func (m Method) At(c Code, pc uint64, interrupted bool) []Rule {
	const (
		slowPath    = 64 // instructions
		osrPrologue = 64 // bytes
	)
	if m.FrameBytes == 0 {
		return nil
	}
	if pc < m.FrameComplete {
		ahead := run(c, pc, runOptions{budget: slowPath, goal: m.FrameComplete})
		if ahead.ending == reachedGoal {
			return []Rule{ahead.builtFrame(m.FrameBytes, JavaCall)}
		}
		return append(ahead.exits(JavaCall), frameless(m.Arch, JavaCall))
	}
	if goal := precisionRestoredAt(c, pc); goal != 0 && interrupted && m.Arch == code.AMD64 {
		if ahead := run(c, pc, runOptions{budget: slowPath, goal: goal, noCalls: true}); ahead.ending == reachedGoal {
			// C2 keeps one more word there, for the result.
			return []Rule{ahead.builtFrame(m.FrameBytes, AlignedCall), ahead.builtFrame(m.FrameBytes+8, AlignedCall)}
		}
	}
	ahead := runEpilogue(c, pc)
	if ahead.ending == exited {
		// Where the frame is gone, its size would lead to the caller's caller, or to something stale.
		return ahead.exits(JavaCall)
	}
	// On x86-64, what has been pushed is soon popped, or shows in the alignment of SP.
	if interrupted && m.Arch == code.AMD64 && ahead.Registers[symbolic.SP] == symbolic.In(symbolic.SP) {
		return nil
	}
	// Either part of the frame is still to be built, or something has been pushed below it: a temporary, or the
	// registers that a slow path saves before it calls out. Running a little further finishes the one and pops the
	// other.
	building := pc-m.OSREntry < osrPrologue
	further := run(c, pc, runOptions{budget: slowPath, straight: true, noCalls: building})
	rules := append(further.inMethod(m.FrameBytes), ahead.inMethod(m.FrameBytes)...)
	if !building { // pushes that are still to come are no part of the frame
		rules = slices.DeleteFunc(rules, func(r Rule) bool {
			return r.SP.Base == symbolic.SP && r.SP.Loads == 0 && r.SP.Add < int32(m.FrameBytes)
		})
	}
	usual := m.AtSafepoint()
	if rules = slices.Compact(append(rules, usual...)); len(rules) == len(usual) {
		return nil
	}
	return rules
}

// precisionRestoredAt is for JDK 8's Math.pow and Math.exp, which keep the x87's control word and a temporary below the
// frame for longer than any other code. If pc is within one, it returns the address after those are popped, and otherwise 0.
func precisionRestoredAt(c Code, pc uint64) uint64 {
	const save, restore = "\xd9\x3c\x24", "\xd9\x2c\x24\x48\x83\xc4\x08" // fnstcw [rsp], and fldcw [rsp]; add rsp, 8
	within, _, found := bytes.Cut(c.from(pc), []byte(restore))
	if !found || bytes.Contains(within, []byte(save)) {
		return 0
	}
	return pc + uint64(len(within)+len(restore))
}

// MaySaveSP reports whether pc may be in the String.indexOf intrinsic, which is known by its pcmpestri. That copies short
// strings below the frame, and pushes the SP to go back to.
func (m Method) MaySaveSP(c Code, pc uint64) bool {
	hasIntrinsic := bytes.Contains(c.Bytes, []byte("\xe3\x79\x61")) || bytes.Contains(c.Bytes, []byte("\x0f\x3a\x61"))
	// Without a frame, the words at SP are the caller's, and one of them may look like a saved SP.
	return m.Arch == code.AMD64 && hasIntrinsic && pc >= m.FrameComplete && runEpilogue(c, pc).ending != exited
}

func runEpilogue(c Code, pc uint64) outcome {
	return run(c, pc, runOptions{budget: epilogue[c.Arch], straight: true, noCalls: true})
}

// BelowSavedSP returns the rule for a method that was interrupted with its SP pushed.
func (m Method) BelowSavedSP(c *code.Cursor) (Rule, bool) {
	const maxWords, maxBytes = 5, 96
	for word := range uint64(maxWords) {
		if saved, ok := c.Word(c.SP + 8*word); ok && saved%16 == 0 && saved > c.SP+8*word && saved-c.SP <= maxBytes {
			return Fixed(saved-c.SP+m.FrameBytes, JavaCall), m.FrameBytes > 0
		}
	}
	return Rule{}, false
}
