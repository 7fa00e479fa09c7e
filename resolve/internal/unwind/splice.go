package unwind

import (
	"slices"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/sites"
)

// nativePerInterpreted is how many native frames an interpreter may use for each call. They count against the depth
// only if they remain once its frames are in.
const nativePerInterpreted = 8

// position is where a frame was. A walk keeps one for each frame only if the sample has an interpreter's to put in.
type position struct{ pc, sp uint64 }

// beginUser is called once the kernel's frames have been pushed.
func (w *Walker) beginUser() Ending {
	w.firstUser = len(w.Stack.Sites)
	if w.Sample.Untracked {
		return Continue
	}
	walked := len(w.Sample.Walked) > 0
	switch source, state := w.Code.Runtime(); {
	case state == RuntimeNotYet && walked:
		return Blocked
	case state == RuntimeReady && (walked || source.SplicesUnwalked()):
		w.splicing, w.depth = true, w.depth*nativePerInterpreted
	}
	return Continue
}

// notePosition is told of a frame that is about to be pushed.
func (w *Walker) notePosition() {
	at := position{pc: w.callSite}
	if w.regs.Has(w.Arch.SP) {
		at.sp = w.frameSP
	}
	w.positions = append(w.positions[:len(w.Stack.Sites)-w.firstUser], at)
}

// splice has the runtime put its frames among the native ones.
func (w *Walker) splice(end Ending) Ending {
	if source, state := w.Code.Runtime(); state == RuntimeReady {
		user := w.Stack.Sites[w.firstUser:]
		native := &source.Cursor().native
		*native = jit.NativeStack{Frames: slices.Grow(native.Frames[:0], len(user))[:len(user)], Whole: end == Whole, Walked: w.Sample.Walked}
		w.fillInnermost(source.Cursor())
		for i, site := range user {
			describe(&native.Frames[i], site.Place(), w.positions[i])
		}
		if spliced, whole, ok := source.Splice(native, user); ok {
			w.Stack.Sites, end = append(w.Stack.Sites[:w.firstUser], spliced...), Truncated
			if whole {
				end = Whole
			}
		}
		native.Walked, native.Innermost = nil, jit.Cursor{}
	}
	if depth := max(w.Sample.Depth, 1); len(w.Stack.Sites) > depth {
		w.Stack.Sites, end = w.Stack.Sites[:depth], Truncated
	}
	return end
}

func (w *Walker) prepareSplice() {
	if source, state := w.Code.Runtime(); state == RuntimeReady {
		c := source.Cursor()
		w.fillInnermost(c)
		source.Prepare(&c.native.Innermost)
		c.native.Innermost = jit.Cursor{}
	}
}

func (w *Walker) fillInnermost(c *Cursor) {
	a, s, at := w.Arch, w.Sample, &c.native.Innermost
	at.Time, at.TID, at.Walked = s.Time, s.TID, s.Walked
	switch {
	case s.Parked != nil:
		at.PC, at.SP = s.Parked.PC, s.Parked.SP
	case len(s.Registers) > 0:
		for i, value := range s.Registers {
			c.registers[a.PerfOrder[i]] = value
		}
		at.PC, at.SP, at.FP, at.Registers = c.registers[a.PC], c.registers[a.SP], c.registers[a.FP], c.registers[:a.Registers]
	default:
		return
	}
	at.Exact, at.Stack, at.StackBase = !s.Returned, s.Stack, at.SP
}

func describe(frame *jit.NativeFrame, place *sites.Place, at position) {
	frame.PC, frame.SP, frame.Function = at.pc, at.sp, 0
	frame.Method, frame.Image, frame.Generated = place.Frames[len(place.Frames)-1].Method, place.Image, place.Tier != sites.Native
	if function := place.Function; function != nil && function.Offset != 0 {
		frame.Function = at.pc - (place.Address - function.Offset)
	}
}
