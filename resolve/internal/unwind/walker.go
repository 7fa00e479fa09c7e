package unwind

import (
	"math"
	"strings"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// Walker unwinds one sample. Set its exported fields, and call Walk.
type Walker struct {
	Arch    *arch.Arch
	Code    Code
	Markers *sites.Markers
	Sample  *Sample
	Stack   *Stack // receives the frames

	// The present frame.
	regs   cfi.Regs
	bytes  cfi.Stack
	exact  bool        // the PC was interrupted, so it is no return address
	site   *sites.Site // of the code at the PC, even if a runtime has replaced the frame
	leave  steps.Steps // if that code is generated; a site in a file has its own
	proved *cfi.Rule   // by which it has been left, if its return address had to be proved and the rule was no guess

	stepCarry    uint64 // jit.Cursor.Carry, between adjacent frames of generated code
	claimCarry   uint64 // the same, between all the frames that are offered to a runtime
	dropped      int    // frames that a runtime has removed
	leftBySignal bool   // a signal frame has led to a stack that was not copied
	looseSP      bool   // the stack pointer is only a lower bound; see anchor
	underCopy    uint64 // stands for the word just under the copy; see restoreGoFramePointer
	doubt        doubt
	depth        int // the most frames to push

	// For a sample that has an interpreter's frames.
	splicing          bool
	firstUser         int // in Stack.Sites
	callSite, frameSP uint64
	positions         []position // of the user frames
}

// Reuse takes over the memory of a walker that has finished.
func (w *Walker) Reuse(finished *Walker) { w.positions = finished.positions }

// Walk fills Stack from the innermost frame. It returns false if it was blocked.
func (w *Walker) Walk() bool {
	s := w.Sample
	w.Stack.Sites = w.Stack.Sites[:0]
	w.stepCarry, w.claimCarry, w.dropped = 0, 0, 0
	w.depth, w.splicing = max(s.Depth, 1), false
	end := w.walkKernel()
	if end == Continue {
		end = w.beginUser()
	}
	switch {
	case end != Continue:
	case s.Parked != nil:
		end = w.walkParked()
	case len(s.Registers) > 0:
		w.regs.Known = 0
		for i, value := range s.Registers {
			w.regs.Set(w.Arch.PerfOrder[i], value&(math.MaxUint64>>(64-8*w.Arch.WordSize)))
		}
		if s.Returned && w.Arch.HasLink() {
			w.regs.Known &^= 1 << w.Arch.LR
		}
		end = w.walkRegisters()
	case len(s.UserChain) > 0:
		end = w.walkChain(s.UserChain)
	case !s.InKernel:
		if end = w.walkChain([]uint64{s.IP}); end == Truncated {
			end = Whole // no callers were asked for
		}
	}
	if w.splicing && end == Blocked {
		w.prepareSplice()
	}
	return w.finish(end)
}

// Resume goes on with a walk that was blocked by NotLoaded at a resumable frame. It returns false if it still is.
func (w *Walker) Resume() bool {
	if w.Sample.Parked != nil && w.Arch.HasLink() {
		return w.Walk() // it may have been in searchForLink
	}
	return w.finish(w.unwind())
}

func (w *Walker) finish(end Ending) bool {
	if w.splicing && end != Blocked {
		end = w.splice(end)
	}
	w.Stack.Truncated = end == Truncated
	return end != Blocked
}

func (w *Walker) walkKernel() Ending {
	s := w.Sample
	switch {
	case !s.InKernel:
		return Continue
	case s.InGuest:
		return w.push(w.Code.KernelFunction("[guest]"))
	case !w.Code.KernelReady():
		return Blocked
	case len(s.KernelChain) == 0:
		return w.push(w.Code.KernelAt(s.IP))
	}
	exact := true
	for i, address := range s.KernelChain {
		site := w.Code.KernelAt(CallSite(address, exact))
		end := w.push(site)
		if i == 0 && end == Continue {
			end = w.pushKernelLink(site)
		}
		if end != Continue {
			return end
		}
		exact = entersInterrupt(site.Place().Frames[0].Method)
	}
	return Continue
}

// entersInterrupt knows the kernel's entry points for interrupts and exceptions. The address that follows one in a
// chain is that of the interrupted instruction, which may be the first of its function.
func entersInterrupt(function string) bool {
	if entry, ok := strings.CutPrefix(function, "asm_"); ok { // x86's idtentry.h
		return strings.HasPrefix(entry, "sysvec_") || strings.HasPrefix(entry, "exc_") || strings.HasSuffix(entry, "_interrupt")
	}
	// arm64's entry.S, whose names changed in Linux 5.14.
	return strings.HasPrefix(function, "el1h_64_") && !strings.HasSuffix(function, "_handler") || function == "el1_irq" || function == "el1_sync"
}

// walkParked starts from the two registers that /proc gives.
func (w *Walker) walkParked() Ending {
	parked := w.Sample.Parked
	for _, name := range parked.Kernel {
		if end := w.push(w.Code.KernelFunction(name)); end != Continue {
			return end
		}
	}
	if parked.PC == 0 {
		w.push(w.Markers.UnreadParked)
		return Truncated
	}
	var regs cfi.Regs
	regs.Set(w.Arch.PC, parked.PC)
	regs.Set(w.Arch.SP, parked.SP)
	before := w.progress()
	w.regs = regs
	end := w.walkRegisters()
	if end == Truncated && w.Arch.HasLink() && w.exact && len(w.Stack.Sites) == before.frames+1 {
		return w.searchForLink(regs, before)
	}
	return end
}
