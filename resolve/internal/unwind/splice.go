package unwind

import (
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
	if len(w.Sample.Walked) == 0 || w.Sample.Untracked {
		return Continue
	}
	switch _, state := w.Code.Runtime(); state {
	case RuntimeNotYet:
		return Blocked
	case RuntimeReady:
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
		*native = jit.NativeStack{Frames: native.Frames[:0], Whole: end == Whole, Walked: w.Sample.Walked}
		for i, site := range user {
			native.Frames = append(native.Frames, nativeFrame(site.Place(), w.positions[i]))
		}
		if spliced, whole, ok := source.Splice(native, user); ok {
			w.Stack.Sites, end = append(w.Stack.Sites[:w.firstUser], spliced...), Truncated
			if whole {
				end = Whole
			}
		}
		native.Walked = nil
	}
	if depth := max(w.Sample.Depth, 1); len(w.Stack.Sites) > depth {
		w.Stack.Sites, end = w.Stack.Sites[:depth], Truncated
	}
	return end
}

func nativeFrame(place *sites.Place, at position) jit.NativeFrame {
	frame := jit.NativeFrame{
		PC: at.pc, SP: at.sp, Method: place.Frames[len(place.Frames)-1].Method, Image: place.Image, Generated: place.Tier != sites.Native,
	}
	if function := place.Function; function != nil && function.Offset != 0 {
		frame.Function = at.pc - (place.Address - function.Offset)
	}
	return frame
}
