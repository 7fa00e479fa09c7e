package unwind

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// KnownCode is a Code that can answer for a whole mapping at once.
type KnownCode interface {
	// KnownAround is given an address that UserAt has just found in a file. It returns the sites that UserAt would call
	// Native in that mapping, unless they are Appended, or false if each address must be asked for. With claimable,
	// it does so for Claimable ones too.
	KnownAround(address uint64, claimable bool) (sites.Mapped, bool)
}

// leaveKnownFrames follows a frame that has been left by its table. It goes on for as long as the callers are in the
// same mapping, have been seen before, and need nothing but their tables. Most frames do, and take a fraction of the
// time of visit and step here. Any other frame is left as it was found, for those.
func (w *Walker) leaveKnownFrames() {
	code, ok := w.Code.(KnownCode)
	d := &w.doubt
	if !ok || w.exact || w.looseSP || w.underCopy != 0 || !d.started || !d.hasTable || d.from != 0 {
		return
	}
	known, ok := code.KnownAround(w.callSite, w.claimsOnlyStuck())
	if !ok {
		return
	}
	known.Lock()
	defer known.Unlock()
	a := w.Arch
	for len(w.Stack.Sites) < w.depth && w.regs.Has(a.FP) {
		w.callSite, w.frameSP = CallSite(w.regs.Value[a.PC], false), w.regs.Value[a.SP]
		site := known.At(w.callSite)
		if site == nil {
			return
		}
		if w.splicing {
			w.notePosition()
		}
		s := sites.StepsOf(site)
		if s.Source != steps.Table || s.Root || s.Raises || s.Assumed || s.Appended || s.Go != nil ||
			s.Calling.Arch() != a || s.Calling.Signal() || s.Calling.Step(&w.regs, w.bytes) != cfi.Caller {
			return
		}
		w.Stack.Sites = append(w.Stack.Sites, site)
	}
}

// claimsOnlyStuck reports whether the frames in a runtime's files need not be offered to it.
func (w *Walker) claimsOnlyStuck() bool {
	if !w.splicing {
		return false
	}
	source, state := w.Code.Runtime()
	return state == RuntimeReady && source.SplicesUnwalked()
}

// leaveRepeats follows a runtime's frame that made a call at pc, and has been left by a proved rule. Callers that made the
// same call, as in a recursion or under V8's interpreter, have the same site and layout. The outermost of them is left for
// visit and step, since its return address is another.
func (w *Walker) leaveRepeats(pc uint64, s *steps.Steps) {
	a, c := w.Arch, conventional
	if w.regs.Value[a.PC] != pc || w.underCopy != 0 {
		return
	}
	if s != &w.leave {
		if c = certain; s.Source != steps.Instructions || s.Appended || w.looseSP || !w.claimsOnlyStuck() {
			return
		}
	}
	for len(w.Stack.Sites) < w.depth {
		caller := w.regs
		if w.proved.Step(&caller, w.bytes) != cfi.Caller || caller.Value[a.PC] != pc {
			return
		}
		w.frameSP = w.regs.Value[a.SP]
		w.push(w.site)
		w.moveTo(&caller, c)
	}
}
