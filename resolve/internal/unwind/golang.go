package unwind

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// Go runs a goroutine on a stack of its own, its runtime and C code on the thread's, and signal handlers on a third. A
// sample has a copy of the one in use, and the kernel's chain of frame pointers. With BPF, one that is on the thread's
// stack has its goroutine's too. See runtime/asm_amd64.s.

// GoCode is a Code that can read the instructions of Go programs.
type GoCode interface {
	// GoCall examines the call before a return address in Go code, whose site is given. With no answer, it says how the
	// walk ends.
	GoCall(site *sites.Site, pc uint64) (*gotab.Call, Ending)
}

// DWARF's numbers for registers of x86-64.
const rax, r12 = 0, 12

// stepGo leaves a frame of Go code.
func (w *Walker) stepGo(s *steps.Steps) Ending {
	a, frame := w.Arch, s.Go
	switch frame.Role {
	case steps.GoLeavesGoroutine:
		return w.stepToGoroutine()
	case steps.GoCallsC:
		return w.stepOutOfC(s.Calling)
	case steps.GoCalledFromC:
		return w.stepOutOfCallback(s)
	case steps.GoSignalEntry:
		return w.stepToSignalReturn(s.Calling)
	case steps.GoSignalReturn:
		return w.stepToSignalContext()
	case steps.GoClone:
		if w.exact && w.regs.Has(rax) && w.regs.Value[rax] == 0 {
			return Truncated // it may be the new thread, whose stack is empty
		}
	case steps.GoVfork:
		if a != arch.AMD64 || !w.regs.Has(r12) {
			return Truncated
		}
		w.regs.Value[a.PC], w.exact = w.regs.Value[r12], false
		return Continue
	}
	if s.Calling == nil {
		return Truncated
	}
	if frame.Switched && s.KeepsFramePointer {
		w.moveToGoroutine(w.regs.Value[a.FP])
	}
	if frame.Morebuf != 0 && len(w.Sample.Goroutine.Stack) == 0 && !w.inScheduler() {
		return w.stepOutOfNewstack(s)
	}
	if s.Calling.Step(&w.regs, w.bytes) == cfi.Caller {
		w.exact = s.Injected
		return Continue
	}
	if s.KeepsFramePointer && (frame.Switched || w.hasOwnFramePointer(frame)) {
		return w.leaveCopy()
	}
	return Truncated
}

// hasOwnFramePointer reports whether the frame pointer is just under the frame's return address.
func (w *Walker) hasOwnFramePointer(frame *steps.GoFrame) bool {
	a := w.Arch
	return w.regs.Has(a.FP) && w.regs.Value[a.FP]+a.WordSize == w.regs.Value[a.SP]+frame.SPDelta
}

func goRoleOf(site *sites.Site) steps.GoRole {
	if frame := sites.StepsOf(site).Go; frame != nil {
		return frame.Role
	}
	return steps.GoOrdinary
}

func (w *Walker) inScheduler() bool {
	return slices.ContainsFunc(w.Stack.Sites, func(site *sites.Site) bool { return goRoleOf(site) == steps.GoScheduler })
}

// endAtScheduler ends a walk where the runtime left a goroutine. That is a root only for code that runs for none.
// Some releases keep the frame pointer there, but it leads to a stack that another thread may be running on.
func (w *Walker) endAtScheduler() Ending {
	if w.inScheduler() {
		return Whole
	}
	return Truncated
}

// stepToGoroutine leaves mcall or morestack, for the goroutine that called it.
func (w *Walker) stepToGoroutine() Ending {
	g := &w.Sample.Goroutine
	redirected := slices.ContainsFunc(w.Stack.Sites, func(site *sites.Site) bool { return goRoleOf(site) == steps.GoRedirects })
	if w.inScheduler() || redirected || !w.moveToGoroutine(g.SP) {
		return w.endAtScheduler()
	}
	w.regs, w.exact = cfi.Regs{}, false
	w.regs.Set(w.Arch.PC, g.PC)
	w.regs.Set(w.Arch.SP, g.SP)
	if w.Arch.HasLink() && g.LR != 0 { // the function that called morestack has no frame yet
		w.regs.Set(w.Arch.LR, g.LR)
	}
	return Continue
}

// moveToGoroutine goes on in the copy of the goroutine's stack, if that has an address and the walk is not there yet.
func (w *Walker) moveToGoroutine(sp uint64) bool {
	copied := cfi.Stack{Base: w.Sample.Goroutine.StackBase, Bytes: w.Sample.Goroutine.Stack}
	if _, ok := copied.Word(w.Arch, sp); !ok || w.bytes.Base == copied.Base {
		return false
	}
	w.bytes, w.doubt.started = copied, false
	w.regs.Set(w.Arch.SP, sp)
	return true
}

// stepOutOfNewstack ends a walk with the two frames of a goroutine that newstack knows: the function that called
// morestack, and its caller.
func (w *Walker) stepOutOfNewstack(s *steps.Steps) Ending {
	a := w.Arch
	callerPC, saved := w.bytes.Word(a, w.regs.Value[a.SP]+s.Go.Morebuf)
	if s.Calling.Step(&w.regs, w.bytes) != cfi.Caller {
		return Truncated
	}
	w.exact = false
	if _, end := w.visit(w.regs.Value[a.PC], false); end != Continue {
		return end
	}
	if !saved || goRoleOf(w.site) != steps.GoLeavesGoroutine {
		return Truncated
	}
	caller, kind := w.Code.UserAt(callerPC-1, false)
	if kind == NotLoaded {
		return Blocked
	} else if kind != Native || sites.StepsOf(caller).Go == nil {
		return Truncated
	}
	if sites.StepsOf(caller).Root { // goexit, which a goroutine's first function returns to
		if w.push(w.Markers.GoGrowing) != Continue || w.push(caller) != Continue {
			return Truncated
		}
		return Whole
	}
	call, end := w.goCall(caller, callerPC)
	switch {
	case end != Continue:
		return end
	case !call.Found:
		return Truncated
	case call.Morestack == 0:
		end = w.push(w.Markers.GoGrowing)
	default:
		_, end = w.visit(callerPC+uint64(call.Morestack), false)
	}
	if end != Continue {
		return end
	}
	w.push(caller)
	return Truncated
}

func (w *Walker) goCall(site *sites.Site, pc uint64) (*gotab.Call, Ending) {
	if code, ok := w.Code.(GoCode); ok {
		return code.GoCall(site, pc)
	}
	return nil, Truncated
}

// stepOutOfC leaves asmcgocall. If a callback has moved the goroutine's stack, its frame pointer leads to freed memory,
// where another goroutine may be running. So the chain counts only as far as each call can lead to the frame before.
func (w *Walker) stepOutOfC(rule *cfi.Rule) Ending {
	if rule == nil {
		return Truncated
	}
	if rule.Step(&w.regs, w.bytes) == cfi.Caller { // it was on the thread's stack already
		w.exact = false
		return Continue
	}
	callee, frames, callers := sites.StepsOf(w.site).Go, len(w.Stack.Sites), w.callersInChain()
	end := w.followChain(callers)
	if end == Blocked {
		return end
	}
	for i, site := range w.Stack.Sites[frames:] {
		if callee.Role == steps.GoCalledFromC {
			break // the rest is on the thread's stack
		}
		s := sites.StepsOf(site)
		proved := s.Go != nil && s.Root && i > 0
		if s.Go != nil && !s.Root {
			call, end := w.goCall(site, callers[i])
			if end == Blocked {
				return end
			}
			proved = end == Continue && call.Found && (call.Callee == callee.Entry || call.Callee == 0 && i > 0)
		}
		if callee = s.Go; !proved {
			w.Stack.Sites = w.Stack.Sites[:frames+i]
			return Truncated
		}
	}
	return end
}

// stepOutOfCallback leaves cgocallback. The kernel's chain has the C frames, as far as they keep a frame pointer. If it
// comes to asmcgocall, the walk goes on in the copy, where that function's frame lies just above this one.
func (w *Walker) stepOutOfCallback(s *steps.Steps) Ending {
	if s.Calling == nil {
		return Truncated
	}
	if w.hasOwnFramePointer(s.Go) && s.Calling.Step(&w.regs, w.bytes) == cfi.Caller { // it is back on the thread's stack
		w.exact = false
		return Continue
	}
	a, regs, copied, callers := w.Arch, w.regs, w.bytes, w.callersInChain()
	end := w.followChain(callers)
	if end == Truncated && goRoleOf(w.site) == steps.GoLinkedTwice && len(callers) > 2 {
		end = w.followChain(callers[2:])
	}
	// The step is over this frame, a return address that stands for asmcgocall, and the frame pointer that it saved.
	if end != Truncated || goRoleOf(w.site) != steps.GoCallsC {
		return end
	} else if cfi.FixedRule(a, s.Go.SPDelta+2*a.WordSize, true).Step(&regs, copied) != cfi.Caller {
		return Truncated
	}
	w.regs, w.bytes = regs, copied
	return Continue
}

// stepToSignalReturn leaves sigtramp. Go's own trampoline is returned to at its first byte; libc's has a table.
func (w *Walker) stepToSignalReturn(rule *cfi.Rule) Ending {
	if rule.Step(&w.regs, w.bytes) != cfi.Caller {
		return Truncated
	}
	site, kind := w.Code.UserAt(w.regs.Value[w.Arch.PC], false)
	if kind == NotLoaded {
		return Blocked
	}
	w.exact = kind == Native && goRoleOf(site) == steps.GoSignalReturn
	return Continue
}

// stepToSignalContext takes the interrupted registers from the kernel's struct ucontext, which is at the stack pointer.
func (w *Walker) stepToSignalContext() Ending {
	const gregs = 5 // words before them
	a := w.Arch
	if a != arch.AMD64 {
		return Truncated
	}
	var regs cfi.Regs
	for i, reg := range [...]uint8{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16} {
		value, ok := w.bytes.Word(a, w.regs.Value[a.SP]+uint64(gregs+i)*a.WordSize)
		if !ok {
			return Truncated
		}
		regs.Set(reg, value)
	}
	w.regs, w.exact = regs, true
	return Continue
}
