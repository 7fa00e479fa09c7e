package unwind

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// On arm64, a Go function with a frame keeps its return address at the stack pointer, and its caller's frame pointer
// in the word under that. One with no frame leaves both in their registers. See runtime/asm_arm64.s.

// stepGoWithLink is stepGo for arm64.
func (w *Walker) stepGoWithLink(s *steps.Steps) Ending {
	const newStack = 1 // clone's argument
	a, frame := w.Arch, s.Go
	switch {
	case frame.Role == steps.GoClone && (!w.regs.Has(newStack) || w.regs.Value[newStack] == w.regs.Value[a.SP]):
		if !w.exact {
			return Whole
		}
		return Truncated // it may be the new thread, which has its parent's link register
	case s.Source == steps.Instructions:
		return w.stepGoAssembly(frame)
	case frame.SPDelta == 0:
		return w.stepGoLeaf(s)
	}
	return w.stepGoFrame(frame.SPDelta, s.Injected)
}

func (w *Walker) stepGoLeaf(s *steps.Steps) Ending {
	a := w.Arch
	if !w.regs.Has(a.LR) {
		return Truncated
	}
	link := w.regs.Value[a.LR] & a.CodeAddressMask
	caller, kind := w.Code.UserAt(link-1, true)
	if kind == NotLoaded {
		return Blocked
	} else if kind == Native && !isCallerOf(caller, w.site) {
		if frame := sites.StepsOf(caller).Go; frame != nil && frame.SPDelta == 0 {
			return Truncated // it has made a call, and kept its return address elsewhere
		}
	}
	w.returnFromGo(link, w.regs.Value[a.SP], s.Injected)
	return Continue
}

func (w *Walker) stepGoFrame(size uint64, injected bool) Ending {
	a, sp := w.Arch, w.regs.Value[w.Arch.SP]
	ownFP := !w.exact || w.regs.Has(a.FP) && w.regs.Value[a.FP] == sp-a.WordSize // as it is but in a prologue or an epilogue
	pc, copied := w.bytes.Word(a, sp)
	switch {
	case !copied && ownFP && !injected:
		w.regs.Set(a.FP, sp-a.WordSize)
		return w.leaveCopy()
	case !copied:
		return Truncated
	}
	if w.returnFromGo(pc&a.CodeAddressMask, sp+size, injected); ownFP {
		w.restoreGoFramePointer(sp)
	}
	return Continue
}

// returnFromGo moves to the caller. Under an injected call, the signal handler has pushed the link register.
func (w *Walker) returnFromGo(pc, sp uint64, injected bool) {
	a := w.Arch
	if w.regs.Known &= 1 << a.FP; injected {
		if link, copied := w.bytes.Word(a, sp); copied {
			w.regs.Set(a.LR, link)
		}
		sp += 2 * a.WordSize
	}
	w.regs.Set(a.PC, pc)
	w.regs.Set(a.SP, sp)
	w.exact = injected
}

// restoreGoFramePointer is for a frame that has just been left. The innermost has saved the register just under the
// copy. In its place goes what it is if the caller is on the same stack.
func (w *Walker) restoreGoFramePointer(calleeSP uint64) {
	a := w.Arch
	saved, copied := w.bytes.Word(a, calleeSP-a.WordSize)
	if !copied {
		saved = w.regs.Value[a.SP] - a.WordSize
		w.underCopy = saved
	}
	w.regs.Set(a.FP, saved)
}

// stepGoAssembly leaves a function that moves the stack pointer by itself, often to another stack.
func (w *Walker) stepGoAssembly(frame *steps.GoFrame) Ending {
	a, g := w.Arch, &w.Sample.Goroutine
	shape, end := w.shape(steps.AllLayouts)
	if end != Continue {
		return end
	}
	sp, fp, byRecord := w.regs.Value[a.SP], w.regs.Value[a.FP], shape.FramePointerRule() != nil && w.regs.Has(a.FP)
	ownFP := byRecord && fp == sp-a.WordSize
	for _, rule := range shape.Rules {
		if rule.KeepsFramePointer() && frame.Switched && fp == w.underCopy {
			continue // that stands for a frame pointer on another stack
		}
		outcome, end := w.tryRule(rule, certain)
		if outcome == cfi.Caller && ownFP {
			w.restoreGoFramePointer(sp)
		}
		if outcome == cfi.Caller || end != Continue {
			return end
		}
	}
	switch {
	case frame.Role == steps.GoLeavesGoroutine:
		return w.stepToGoroutine()
	case byRecord && fp != w.underCopy && w.moveToGoroutine(fp+a.WordSize):
		w.exact = false
		return w.stepGoFrame(frame.Size, false)
	case byRecord:
		return w.leaveCopy()
	case frame.Role == steps.GoCallsC && len(shape.Rules) == 0 && w.moveToGoroutine(g.SP): // it has dropped its frame pointer
		w.exact = false
		return w.stepGoFrame(frame.Size, false)
	}
	return Truncated
}
