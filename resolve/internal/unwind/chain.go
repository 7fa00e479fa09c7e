package unwind

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// walkChain names the frames that the kernel found by frame pointers. Such a chain ends silently at the first
// function that keeps none, so it is whole only if it has come to where a program or a thread starts.
func (w *Walker) walkChain(chain []uint64) Ending {
	reached := Truncated
	for i, pc := range chain {
		w.exact = i == 0 && !w.Sample.Returned
		s, end := w.visit(pc&w.Arch.CodeAddressMask, false)
		switch {
		case end == Blocked:
			return Blocked
		case end != Continue && len(w.Stack.Sites) >= w.depth:
			return Truncated
		case end != Continue:
			return reached
		case s.Root:
			return Whole
		case s.Unsupported:
			return Truncated
		case goRoleOf(w.site) == steps.GoLeavesGoroutine:
			return w.endAtScheduler()
		case goRoleOf(w.site) == steps.GoSignalEntry:
			return Truncated // the chain lacks the interrupted function
		}
		frames := w.site.Place().Frames
		switch frames[len(frames)-1].Method {
		case "main", "start_thread", "_start":
			reached = Whole
		}
		if w.exact {
			if end := w.visitUserLink(chain); end != Continue {
				return end
			}
		}
	}
	return reached
}

// leaveCopy goes on beyond the copied bytes with the kernel's chain. That is right only from a frame that is on the
// chain, and only for as long as each function keeps a frame pointer.
func (w *Walker) leaveCopy() Ending {
	if !w.regs.Has(w.Arch.FP) {
		return Truncated
	}
	return w.followChain(w.callersInChain())
}

func (w *Walker) followChain(callers []uint64) Ending {
	w.exact, w.bytes, w.regs = false, cfi.Stack{}, cfi.Regs{}
	for _, pc := range callers {
		pc &= w.Arch.CodeAddressMask
		s, end := w.visit(pc, false)
		switch {
		case end != Continue:
			return end
		case s.Root, s.Source == steps.Table && s.Calling.Outermost():
			return Whole
		case s.Source == steps.Instructions, s.Source == steps.Table && mayKeepFramePointer(s.Calling):
			switch shape, end := w.Code.Shape(w.site, pc, false, steps.AllLayouts); {
			case end != Continue:
				return end
			case shape.Root:
				return Whole
			case shape.FramePointerRule() == nil:
				return Truncated
			}
		case !s.KeepsFramePointer:
			return Truncated
		}
	}
	return Truncated
}

func mayKeepFramePointer(rule *cfi.Rule) bool {
	_, ok := rule.MayKeepFramePointer()
	return ok
}

// callersInChain returns what the kernel's chain has above the present frame, or nothing if that is not on it.
func (w *Walker) callersInChain() []uint64 {
	a, chain := w.Arch, w.Sample.UserChain
	var fp uint64 // as sampled, where the kernel began
	if i := slices.Index(a.PerfOrder, a.FP); i < len(w.Sample.Registers) {
		fp = w.Sample.Registers[i]
	}
	next, agrees := 1, true
	for ; fp != w.regs.Value[a.FP]; next++ {
		returnPC, _ := w.bytes.Word(a, fp+a.WordSize)
		saved, inCopy := w.bytes.Word(a, fp)
		if fp == w.bytes.Base-a.WordSize && w.underCopy != 0 {
			saved, inCopy = w.underCopy, true
		}
		if !inCopy || next >= len(chain) {
			return nil
		}
		fp, agrees = saved, agrees && chain[next] == returnPC&a.CodeAddressMask
	}
	// At a uprobe on a function's entry, newer x86 kernels put the word at the top of the stack second in the chain.
	if top, ok := w.bytes.Word(a, w.bytes.Base); ok && !a.HasLink() && len(chain) > 1 && chain[1] == top && (!agrees || next == 1) {
		next++
	}
	return chain[min(next, len(chain)):]
}
