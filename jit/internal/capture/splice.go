package capture

import "github.com/proffs/proffs/jit/internal/code"

// Gap stands for native frames that could not be unwound, between an interpreter's frames that are known.
var Gap = code.Marked(code.Unknown, "the native stack could not be unwound here, so frames are missing under the interpreter's")

// Undescribed stands for a frame whose description has not come.
var Undescribed = code.Marked(code.Unknown,
	"an interpreted function's name could not be read at the sample: its memory was paged out, or the stack had too many new functions")

// Splice builds the frames of one sample after another, innermost first. The zero value is ready.
type Splice struct {
	frames []code.SplicedFrame
	// sinceNames is where the native frames start that follow the latest of the runtime's; 0 before its first.
	sinceNames int
}

// Reset begins a sample.
func (s *Splice) Reset() { s.frames, s.sinceNames = s.frames[:0], 0 }

// Keep adds a native frame.
func (s *Splice) Keep(native int) { s.frames = append(s.frames, code.SplicedFrame{Native: native}) }

// Add adds frames of the runtime.
func (s *Splice) Add(names ...*code.Name) {
	for _, name := range names {
		s.frames = append(s.frames, code.SplicedFrame{Name: name})
		s.sinceNames = len(s.frames)
	}
}

// DropPlumbing removes the native frames that were kept since the runtime's latest, if all of them only pass a call on.
// The next frame of the runtime is then the direct caller.
func (s *Splice) DropPlumbing(passesOn func(native int) bool) {
	if s.sinceNames == 0 {
		return
	}
	for _, frame := range s.frames[s.sinceNames:] {
		if !passesOn(frame.Native) {
			return
		}
	}
	s.frames = s.frames[:s.sinceNames]
}

// Result returns the frames, which are valid until Reset.
func (s *Splice) Result(whole bool) (code.Spliced, bool) {
	return code.Spliced{Frames: s.frames, Whole: whole}, len(s.frames) > 0
}

// Holds reports whether an address lies in a native frame, and whether that can be told.
func Holds(frames []code.NativeFrame, i int, address uint64) (holds, known bool) {
	if i+1 >= len(frames) || frames[i].SP == 0 || frames[i+1].SP == 0 {
		return false, false
	}
	return frames[i].SP <= address && address < frames[i+1].SP, true
}
