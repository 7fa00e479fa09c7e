package unwind

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// On arm64 a call leaves its return address in the link register, and a leaf never stores it. A function that does
// stores it with the frame pointer, as a frame record, which may lie anywhere in its frame.

// isCallerOf tells whether the link register has a caller that a chain of frame records lacks, given the sites of the
// two addresses. Once a function has made a call of its own, the register points into that function.
func isCallerOf(link, interrupted *sites.Site) bool {
	a, b := link.Place(), interrupted.Place()
	if a.Function != nil && b.Function != nil {
		return a.Image != b.Image || a.Function.Offset != b.Function.Offset
	}
	return !sites.Unnamed(a) && (a.Image != b.Image || a.Frames[len(a.Frames)-1].Method != b.Frames[len(b.Frames)-1].Method)
}

// pushKernelLink follows the first frame of the kernel's chain.
func (w *Walker) pushKernelLink(first *sites.Site) Ending {
	const kernelHalf = 1 << 55
	s := w.Sample
	link := s.KernelLink | ^w.Arch.CodeAddressMask
	if s.KernelLink&kernelHalf == 0 || len(s.KernelChain) > 1 && s.KernelChain[1] == link {
		return Continue
	}
	if site := w.Code.KernelAt(link - 1); isCallerOf(site, first) {
		return w.push(site)
	}
	return Continue
}

// visitUserLink follows the first frame of the user's chain.
func (w *Walker) visitUserLink(chain []uint64) Ending {
	link := w.Sample.UserLink & w.Arch.CodeAddressMask
	if link == 0 || len(chain) > 1 && chain[1]&w.Arch.CodeAddressMask == link {
		return Continue
	}
	switch site, kind := w.Code.UserAt(link-1, false); {
	case kind == NotLoaded:
		return Blocked
	case kind == Unmapped, w.site.Place().Tier != sites.Native, kind != Generated && !isCallerOf(site, w.site):
		return Continue
	}
	w.exact = false
	_, end := w.visit(link, false)
	return end
}

// nameTrampoline renames a signal's frame, which was looked up a byte early. On arm64, musl has another function there.
func (w *Walker) nameTrampoline() {
	if last := len(w.Stack.Sites) - 1; w.Arch.HasLink() && !w.exact && last >= 0 && w.Stack.Sites[last] == w.site {
		if site, kind := w.Code.UserAt(w.regs.Value[w.Arch.PC], false); kind == Native {
			w.Stack.Sites[last] = site
		}
	}
}

// anchor finds the stack pointer of a frame whose callee was left by its frame record, which gives only a lower bound.
func (w *Walker) anchor() Ending {
	a := w.Arch
	shape, end := w.shape(steps.AllLayouts)
	if end == Continue && shape.HasDepth && w.regs.Has(a.FP) {
		w.regs.Value[a.SP] = max(w.regs.Value[a.SP], w.regs.Value[a.FP]-shape.Depth)
	}
	return end
}

// leaveClone ends the walk of a thread that has just come out of clone, on a new stack but with its parent's link
// register. The table there is the parent's.
func (w *Walker) leaveClone() Ending {
	const result, newStack, number, clone, clone3 = 0, 1, 8, 220, 435
	r := &w.regs
	if !r.Has(number) || r.Value[result] != 0 || r.Value[number] != clone3 && (r.Value[number] != clone || r.Value[newStack] != r.Value[w.Arch.SP]) {
		return Continue
	}
	shape, end := w.shape(steps.Layout)
	if end == Continue && shape.PastSystemCall {
		return Truncated // and not whole, since the child of vfork looks the same
	}
	return end
}

// searchForLink goes on from a sleeping thread's leaf, whose link register /proc does not give. The return address of
// the leaf's caller is on the stack, though, and the call before it names that function. One of its own calls has to
// lead to the leaf, and to give a whole stack that has the first return address next.
func (w *Walker) searchForLink(parked cfi.Regs, before progress) Ending {
	const maxFrameBytes, maxCalls = 2 << 10, 1 << 10
	a, leaf, sp, tried := w.Arch, w.Stack.Sites[before.frames], parked.Value[w.Arch.SP], 0
	if sites.StepsOf(leaf).Unsupported || len(w.Sample.Stack) == 0 || w.Sample.Untracked {
		return Truncated
	}
	copied := cfi.Stack{Base: sp, Bytes: w.Sample.Stack}
	for at := sp; at-sp < maxFrameBytes && tried < maxCalls; at += a.WordSize {
		word, _ := copied.Word(a, at)
		word &= a.CodeAddressMask
		outer, kind := w.Code.UserAt(word-1, false)
		if kind == NotLoaded {
			return Blocked
		} else if kind != Native && kind != Claimable {
			continue
		}
		shape, end := w.Code.Shape(outer, word, false, steps.Call)
		if end == Blocked {
			return end
		} else if end != Continue || shape.Callee == nil {
			continue
		}
		calls := shape.Callee.Calls()
		calls, tried = calls[:min(len(calls), maxCalls-tried)], tried+len(calls)
		for _, call := range calls {
			link := word - 1 - outer.Place().Address + call
			w.site = leaf
			proved, end := w.proves(link, guessed)
			if proved {
				w.rewind(before)
				w.regs = parked
				w.regs.Set(a.LR, link)
				end = w.walkRegisters()
			}
			if frames := w.Stack.Sites[before.frames:]; end == Blocked || end == Whole && len(frames) > 2 && frames[2] == outer {
				return end
			}
		}
	}
	w.rewind(before)
	w.regs = parked
	end := w.walkRegisters()
	if end == Truncated {
		w.push(w.Markers.NoLink)
	}
	return end
}
