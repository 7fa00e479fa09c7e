package unwind

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/steps"
)

func (w *Walker) walkRegisters() Ending {
	w.exact = true
	w.bytes = cfi.Stack{Base: w.regs.Value[w.Arch.SP], Bytes: w.Sample.Stack}
	return w.unwind()
}

// unwind goes from the present registers to the end of the stack.
func (w *Walker) unwind() Ending {
	a := w.Arch
	followedFP := false // the last step followed a frame pointer, from a frame that was making a call
	for {
		pc, sp, wasExact := w.regs.Value[a.PC], w.regs.Value[a.SP], w.exact
		s, end := w.visit(pc, true)
		if end != Continue {
			return end
		}
		if w.regs.Value[a.PC] != pc || w.regs.Value[a.SP] != sp {
			w.exact, followedFP = false, false // the runtime has stepped over its own frame
			continue
		}
		// A chain of frame pointers ends in zero, but so may a register that was never a frame pointer.
		if s.Root || (s.RootIfNoFramePointer || s.Assumed && followedFP) && w.regs.Has(a.FP) && w.regs.Value[a.FP] == 0 {
			return Whole
		}
		if end := w.step(&s); end != Continue {
			return end
		}
		followedFP = s.Assumed && !wasExact // an interrupted frame may have left the register as it found it
	}
}

// step moves the registers to the caller.
func (w *Walker) step(s *steps.Steps) Ending {
	if s.Go != nil {
		return w.stepGo(s)
	}
	rule := s.Calling
	if w.exact {
		rule = s.Interrupted
	}
	if rule == nil {
		return Truncated
	}
	if w.Sample.Parked != nil && !w.regs.Has(w.Arch.FP) && rule.KeepsFramePointer() {
		if end := w.recoverFramePointer(); end != Continue {
			return end
		}
	}
	if w.exact && s.MayBeFrameless {
		if stepped, end := w.stepFrameless(); stepped || end != Continue {
			return end
		}
	}
	switch rule.Step(&w.regs, w.bytes) {
	case cfi.Caller:
		w.exact = rule.Signal() || s.Injected
		return Continue
	case cfi.Outermost:
		return Whole
	}
	// Only code that switches stacks has its caller's frame anywhere but above its own.
	isAbove := w.regs.Value[w.Arch.FP] >= w.regs.Value[w.Arch.SP] || s.SwitchesStack
	if isAbove && s.KeepsFramePointer && (!w.exact || rule.KeepsFramePointer()) {
		return w.leaveCopy()
	}
	return Truncated
}

// stepFrameless leaves an interrupted frame that has no table, if its code shows that it has not set the frame
// pointer. Following that register would skip the caller.
func (w *Walker) stepFrameless() (stepped bool, end Ending) {
	shape, end := w.Code.Shape(w.site, w.regs.Value[w.Arch.PC], w.exact)
	if end != Continue || shape.Frameless == nil {
		return false, end
	}
	caller := w.regs
	if shape.Frameless.Step(&caller, w.bytes) != cfi.Caller || !w.Code.Mapped(caller.Value[w.Arch.PC]-1) {
		return false, Continue
	}
	w.regs, w.exact = caller, false
	return true, Continue
}

// recoverFramePointer is for a parked thread, whose frame pointer /proc does not give, when no callee has saved it.
// The function's code tells where it points. A search of the stack would not: it holds the frames of earlier calls.
func (w *Walker) recoverFramePointer() Ending {
	shape, end := w.Code.Shape(w.site, w.regs.Value[w.Arch.PC], w.exact)
	if end != Continue {
		return end
	}
	if !shape.HasDepth {
		return Truncated
	}
	w.regs.Set(w.Arch.FP, w.regs.Value[w.Arch.SP]+shape.Depth)
	return Continue
}
