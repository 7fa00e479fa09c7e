package unwind

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/steps"
)

func (w *Walker) walkRegisters() Ending {
	w.exact, w.leftBySignal, w.looseSP, w.underCopy = !w.Sample.Returned, false, false, 0
	w.doubt.started, w.doubt.lost, w.doubt.from = false, false, 0
	w.bytes = cfi.Stack{Base: w.regs.Value[w.Arch.SP], Bytes: w.Sample.Stack}
	return w.unwind()
}

// unwind goes from the present registers to the end of the stack.
func (w *Walker) unwind() Ending {
	for {
		end := w.unwindOnce()
		if end != Blocked && w.doubtTables() {
			continue
		}
		if end == Truncated && w.leftBySignal {
			w.push(w.Markers.OtherStack)
		}
		return end
	}
}

// noteSignal is called with the registers of the code that a signal interrupted. The kernel puts the signal's frame
// right under that code's, so a stack pointer that is far from the handler's is on another stack.
func (w *Walker) noteSignal(handlerSP uint64) {
	const maxSignalFrame = 16 << 10 // with the state of AMX
	sp := w.regs.Value[w.Arch.SP]
	_, copied := w.bytes.Word(w.Arch, sp)
	w.exact, w.leftBySignal = true, !copied && sp-handlerSP > maxSignalFrame
}

func (w *Walker) unwindOnce() Ending {
	a := w.Arch
	for {
		pc, sp, before := w.regs.Value[a.PC], w.regs.Value[a.SP], w.progress()
		s, end := w.visit(pc, true)
		if end != Continue {
			w.doubt.lost = end == Truncated && !w.Code.Mapped(CallSite(pc, w.exact))
			return end
		}
		if w.regs.Value[a.PC] != pc || w.regs.Value[a.SP] != sp {
			w.exact, w.looseSP, w.doubt.started = false, false, false // the runtime has stepped over its own frame
			continue
		}
		if s.Root {
			return Whole
		}
		w.noteFrame(s, before)
		frames, calling := len(w.Stack.Sites), !w.exact
		w.proved = nil
		if end := w.step(s); end == Truncated && len(w.Stack.Sites) == frames && w.stepByRuntime() {
			continue
		} else if end != Continue {
			if end == Blocked {
				w.rewind(before) // Resume visits the frame again
			}
			return end
		}
		if s.Source == steps.Table {
			w.leaveKnownFrames()
		} else if calling && w.proved != nil {
			w.leaveRepeats(pc, s)
		}
	}
}

// progress is how far a walk has come, apart from its registers.
type progress struct {
	frames, dropped       int
	stepCarry, claimCarry uint64
}

func (w *Walker) progress() progress {
	return progress{len(w.Stack.Sites), w.dropped, w.stepCarry, w.claimCarry}
}

func (w *Walker) rewind(p progress) {
	w.Stack.Sites, w.dropped, w.stepCarry, w.claimCarry = w.Stack.Sites[:p.frames], p.dropped, p.stepCarry, p.claimCarry
}

// step moves the registers to the caller.
func (w *Walker) step(s *steps.Steps) Ending {
	switch {
	case !w.Arch.HasLink() && s.Go != nil:
		return w.stepGo(s)
	case !w.Arch.HasLink():
		return w.stepNative(s, false)
	case s.Go != nil:
		return w.stepGoWithLink(s)
	}
	if w.underCopy != 0 && w.regs.Value[w.Arch.FP] == w.underCopy {
		w.regs.Known &^= 1 << w.Arch.FP // that stands only for the frame pointer of Go code
	}
	end, loose := Continue, w.looseSP && s.Source != steps.Convention
	if loose {
		end = w.anchor()
	} else if w.exact && s.Source != steps.Convention {
		end = w.leaveClone()
	}
	if end == Continue {
		w.looseSP = false
		if end = w.stepNative(s, loose || w.exact && s.OnlyAtCalls); end == Blocked {
			w.looseSP = loose
		}
	}
	return end
}

// stepNative is for all but Go. If unsure is set, a table counts only where the instructions bear it out.
func (w *Walker) stepNative(s *steps.Steps, unsure bool) Ending {
	if s.Source == steps.Instructions {
		return w.stepByInstructions()
	}
	rule := s.Calling
	if w.exact {
		rule = s.Interrupted
	}
	if rule == nil || rule.Arch() != w.Arch {
		return Truncated
	}
	if !w.regs.Has(w.Arch.FP) && rule.KeepsFramePointer() {
		if end := w.recoverFramePointer(); end != Continue {
			return end
		}
	}
	var outcome cfi.Outcome
	var end Ending
	switch {
	case s.Raises:
		return w.stepOutOfRaise(rule)
	case s.Assumed:
		outcome, end = w.tryRule(rule, conventional)
	case s.Source == steps.Table && w.doubts(rule, unsure):
		outcome, end = w.stepByDoubtedTable(rule, unsure)
	default:
		sp := w.regs.Value[w.Arch.SP]
		if outcome = rule.Step(&w.regs, w.bytes); outcome == cfi.Caller && rule.Signal() {
			w.noteSignal(sp)
		} else if outcome == cfi.Caller {
			w.exact = false
		}
	}
	if end != Continue || outcome == cfi.Caller {
		return end
	}
	w.doubt.lost = outcome != cfi.OutOfStack && !rule.Outermost()
	if outcome == cfi.Outermost {
		return Whole
	}
	if addend, ok := rule.CFAInRedZone(); ok && outcome == cfi.OutOfStack {
		return w.searchForCFA(rule, addend)
	}
	// Only code that switches stacks has its caller's frame anywhere but above its own.
	isAbove := w.regs.Value[w.Arch.FP] >= w.regs.Value[w.Arch.SP] || s.SwitchesStack
	refuted := s.Assumed && outcome == cfi.Broken && w.regs.Value[w.Arch.FP] >= w.regs.Value[w.Arch.SP] // by its return address
	depth, hasRecord := rule.MayKeepFramePointer()
	atRecord := hasRecord && w.regs.Value[w.Arch.FP] == w.regs.Value[w.Arch.SP]+depth
	if atRecord || isAbove && !refuted && s.KeepsFramePointer && (!w.exact || rule.KeepsFramePointer()) {
		return w.leaveCopy()
	}
	return Truncated
}

func (w *Walker) shape(parts steps.Parts) (*steps.Shape, Ending) {
	return w.Code.Shape(w.site, w.regs.Value[w.Arch.PC], w.exact, parts)
}

// recoverFramePointer is for a frame pointer that no callee has saved, in a parked thread or under an exception.
// The function's code tells where it points. A search of the stack would not: it holds the frames of earlier calls.
func (w *Walker) recoverFramePointer() Ending {
	shape, end := w.shape(steps.AllLayouts)
	if end != Continue {
		return end
	}
	if !shape.HasDepth {
		return Truncated
	}
	w.regs.Set(w.Arch.FP, w.regs.Value[w.Arch.SP]+shape.Depth)
	return Continue
}

// stepOutOfRaise leaves the function that delivers an exception. At its end it replaces the registers that it has
// saved with those of the frame that catches, and then its return address, so that its table would skip the frames in
// between. Last of all it overwrites a return address further out.
func (w *Walker) stepOutOfRaise(rule *cfi.Rule) Ending {
	shape, end := w.shape(steps.Layout)
	caller := w.regs
	switch {
	case end != Continue:
		return end
	case shape.Abandoned && w.exact, rule.Step(&caller, w.bytes) != cfi.Caller:
		return Truncated
	case !shape.Abandoned:
		w.regs, w.exact = caller, false
		return Continue
	}
	caller.Known &^= w.Arch.CalleeSaved
	if outcome, end := w.tryCaller(&caller, guessed); end != Continue || outcome == cfi.Caller {
		return end
	}
	return Truncated
}
