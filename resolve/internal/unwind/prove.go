package unwind

import (
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// confidence is how well a step is known before its return address is looked at.
type confidence uint8

const (
	// guessed holds only if the caller's call names the frame's function, directly or through stubs and tail calls.
	guessed confidence = iota
	// certain is known from the instructions, so that a call through a pointer will do too.
	certain
	// conventional is a runtime's frame pointer. It is as certain, and stands where the caller's code cannot be read.
	conventional
)

// stepByInstructions leaves a frame that has no table.
func (w *Walker) stepByInstructions() Ending {
	for _, parts := range [...]steps.Parts{steps.Layout, steps.AllLayouts} {
		shape, end := w.shape(parts)
		switch {
		case end != Continue:
			return end
		case shape.Root:
			return Whole
		case shape.Signal != nil && (!shape.PastSignal || w.inSystemCall()):
			w.nameTrampoline()
			sp := w.regs.Value[w.Arch.SP]
			if shape.Signal.Step(&w.regs, w.bytes) != cfi.Caller {
				return Truncated
			}
			w.noteSignal(sp)
			return Continue
		}
		if !w.regs.Has(w.Arch.FP) && shape.HasDepth {
			w.regs.Set(w.Arch.FP, w.regs.Value[w.Arch.SP]+shape.Depth)
		}
		outcome, end := w.tryRules(shape.Rules, certain)
		switch {
		case end != Continue || outcome == cfi.Caller:
			return end
		case w.endsChain(shape):
			return Whole
		case parts == steps.Layout:
		case outcome == cfi.OutOfStack && shape.FramePointerRule() != nil:
			return w.leaveCopy()
		case len(shape.Rules) == 0:
			return w.guess(shape)
		}
	}
	w.doubt.lost = true
	return Truncated
}

func (w *Walker) endsChain(shape *steps.Shape) bool {
	return len(shape.Rules) > 0 && shape.Rules[0].EndsChain(w.regs, w.bytes)
}

// guess is for a frame whose instructions allow several readings, or none.
func (w *Walker) guess(shape *steps.Shape) Ending {
	outcome, end := w.tryRules(shape.Guesses, guessed)
	if end == Continue && outcome != cfi.Caller && len(shape.Guesses) == 0 {
		outcome, end = w.tryRule(cfi.FramePointerRule(w.Arch), guessed)
	}
	if end == Continue && outcome != cfi.Caller {
		w.doubt.lost = true
		return Truncated
	}
	return end
}

// inSystemCall knows the mark of x86-64's syscall instruction: it leaves the PC in rcx. On arm64, x8 has the number of
// rt_sigreturn until the kernel restores the registers.
func (w *Walker) inSystemCall() bool {
	const rcx, x8, sigreturn = 2, 8, 139
	if w.Arch == arch.ARM64 {
		return w.regs.Has(x8) && w.regs.Value[x8] == sigreturn
	}
	return w.regs.Has(rcx) && w.regs.Value[rcx] == w.regs.Value[w.Arch.PC]
}

// tryRules steps by the first rule that is proved. If none is, it says whether one needs bytes outside the copy.
func (w *Walker) tryRules(rules []*cfi.Rule, c confidence) (cfi.Outcome, Ending) {
	failure := cfi.Broken
	for _, rule := range rules {
		switch outcome, end := w.tryRule(rule, c); {
		case end != Continue || outcome == cfi.Caller:
			return outcome, end
		case outcome == cfi.OutOfStack:
			failure = outcome
		}
	}
	return failure, Continue
}

// tryRule steps by a rule if the return address that it gives is proved. One that is not makes the rule Broken.
func (w *Walker) tryRule(rule *cfi.Rule, c confidence) (cfi.Outcome, Ending) {
	if rule.Arch() != w.Arch {
		return cfi.Broken, Continue
	}
	caller := w.regs
	if outcome := rule.Step(&caller, w.bytes); outcome != cfi.Caller {
		return outcome, Continue
	}
	outcome, end := w.tryCaller(&caller, c)
	if outcome == cfi.Caller && c != guessed {
		w.proved = rule
	}
	w.looseSP = outcome == cfi.Caller && w.Arch.HasLink() && rule == cfi.FramePointerRule(w.Arch)
	return outcome, end
}

func (w *Walker) tryCaller(caller *cfi.Regs, c confidence) (cfi.Outcome, Ending) {
	proved, end := w.proves(caller.Value[w.Arch.PC], c)
	if !proved {
		return cfi.Broken, end
	}
	w.moveTo(caller, c)
	return cfi.Caller, Continue
}

func (w *Walker) moveTo(caller *cfi.Regs, c confidence) {
	if c != conventional {
		// Assembly may keep its frame's address in a scratch register across a call to a routine of its own.
		caller.Known |= w.regs.Known &^ w.Arch.CalleeSaved
		if w.Arch.HasLink() {
			caller.Known &^= 1 << w.Arch.LR
		}
	}
	w.regs, w.exact = *caller, false
}

// proves reports whether the present frame can have the given return address.
func (w *Walker) proves(returnPC uint64, c confidence) (bool, Ending) {
	caller, kind := w.Code.UserAt(returnPC-1, true)
	switch kind {
	case Unmapped:
		return false, Continue
	case NotLoaded:
		return false, Blocked
	case Generated: // whose instructions may be gone by now
		return c != guessed, Continue
	}
	// No call comes before the return address of a signal handler or a coroutine.
	leave := sites.StepsOf(caller)
	if leave.Root || leave.Source == steps.Table && leave.Calling.Signal() {
		return c != guessed, Continue
	}
	shape, end := w.Code.Shape(caller, returnPC, false, steps.Call)
	switch {
	case end == Truncated && c == conventional:
		return true, Continue
	case end != Continue:
		return false, end
	case shape.Callee == nil:
		return c != guessed && (shape.Root || shape.Signal != nil), Continue
	case c != guessed && shape.Callee.Open():
		return true, Continue
	}
	frame := w.site.Place()
	if frame.Image == caller.Place().Image && shape.Callee.Reaches(frame.Address) {
		return true, Continue
	}
	return shape.Callee.Imports(frame.Frames[len(frame.Frames)-1].Method), Continue
}

// searchForCFA is for assembly that moves the stack pointer in a loop, and keeps the one it came with just under it,
// as OpenSSL's SHA-2 does. That word is not in the copy, but it was taken from the frame, which still has it: a word
// that points a little way up the stack, at the return address of a call to this function.
func (w *Walker) searchForCFA(rule *cfi.Rule, addend uint64) Ending {
	const maxFrameBytes = 8 << 10
	a, sp := w.Arch, w.regs.Value[w.Arch.SP]
	for at := sp; at-sp < maxFrameBytes; at += a.WordSize {
		word, ok := w.bytes.Word(a, at)
		if !ok {
			break
		}
		if word <= at || word-sp >= maxFrameBytes {
			continue
		}
		if caller := w.regs; rule.WithCFA(word+addend, &caller, w.bytes) == cfi.Caller {
			if outcome, end := w.tryCaller(&caller, guessed); end != Continue || outcome == cfi.Caller {
				return end
			}
		}
	}
	return Truncated
}
