package cpython

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

func entry(kind capture.Kind, data []byte) []byte {
	e := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(kind)), uint32(len(data)))
	return slices.Concat(e, data, make([]byte, -len(data)&7))
}

func words(kind capture.Kind, words ...uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, words)
	return entry(kind, data)
}

const frameBytes = 0x100

// walkOf makes up a walk. A letter is a function, and a digit ends a loop in that native frame; "|" ends one that has no
// address, "!" is a corrupt frame, and "." is the outermost frame's end.
func walkOf(minor uint64, steps string) []byte {
	walked := slices.Concat(words(1, runtime.Tag), words(kindInterpreter, minor, 0x5000, 0, 0))
	for _, step := range []byte(steps) {
		switch {
		case step == '.':
			walked = append(walked, words(capture.KindEnd, 0)...)
		case step == '|':
			walked = append(walked, words(kindLoop, 0)...)
		case step == '!':
			walked = append(walked, words(kindCorrupt, 0)...)
		case step <= '9':
			walked = append(walked, words(kindLoop, uint64(step-'0'+1)*frameBytes+8)...)
		default:
			walked = slices.Concat(walked, words(kindCode, uint64(step), 1), entry(kindText1, []byte{step}), entry(kindText1, []byte("x.py")),
				words(kindDescribed, 0), words(kindFrame, uint64(step), 0))
		}
	}
	return walked
}

// stackOf makes up native frames, innermost first. A last "..." says that the stack is cut.
func stackOf(methods string, walked []byte) *code.NativeStack {
	methods, cut := strings.CutSuffix(methods, " ...")
	stack := &code.NativeStack{Whole: !cut, Walked: walked}
	for i, method := range strings.Fields(methods) {
		frame := code.NativeFrame{SP: uint64(i+1) * frameBytes, Method: method, Image: "python", Generated: method == "trampoline"}
		if method == "loop" {
			frame.Function = 0x5000
		}
		stack.Frames = append(stack.Frames, frame)
	}
	return stack
}

func TestFramesTakeTheLoopsPlace(t *testing.T) {
	for _, c := range []struct {
		minor              uint64
		walk, native, want string
	}{
		{13, "ab1.", "sin loop main", "sin a b main"},
		{13, "a0b3.", "loop PyObject_Call [unknown] loop main", "a b main"},
		{13, "a0b3.", "loop PyObject_Call list_sort loop main", "a PyObject_Call list_sort b main"},
		{13, "a2.", "loop PyObject_Call loop main", "loop PyObject_Call a main"},
		{13, "1a3.", "free loop PyObject_Call loop main", "free loop PyObject_Call a main"},
		{13, "a0.", "loop trampoline main", "a main"},
		{13, "a0b5.", "loop callback ...", "a callback [unknown] b ..."},
		{13, "a0b", "loop PyObject_Call loop main", "a b ..."},
		{13, "a!", "loop main", "a [unknown] ..."},
		{13, "", "sin loop main", "sin [unknown] ..."},
		{13, "", "blas start_thread", "blas start_thread"},
		{10, "a|b|.", "sin loop _PyEval_Vector loop main", "sin a b main"},
		{10, "b|.", "loop _PyEval_Vector loop main", "loop _PyEval_Vector b main"},
		{10, "a|.", "sin sin loop green_main loop main", "sin sin a green_main loop main"},
	} {
		stack := stackOf(c.native, walkOf(c.minor, c.walk))
		spliced, _ := Runtime{}.Attach(code.Target{}).(code.Splicer).Splice(stack)
		var got []string
		for _, frame := range spliced.Frames {
			if frame.Name != nil {
				got = append(got, frame.Name.Frames[0].Method)
			} else {
				got = append(got, stack.Frames[frame.Native].Method)
			}
		}
		if !spliced.Whole {
			got = append(got, "...")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.walk, c.native, got, c.want)
		}
	}
}

func FuzzSplice(f *testing.F) {
	f.Add(walkOf(13, "a0b3."))
	f.Add(slices.Concat(walkOf(9, "a|"), words(kindCode, 1, 1), entry(kindText2, []byte("ab")), entry(kindText4, []byte("abcde")),
		entry(kindLines, []byte{0xf0, 0x41, 2, 0x80}), words(kindDescribed), words(kindFrame, 1, 2)))
	f.Fuzz(func(t *testing.T, walked []byte) {
		stack := stackOf("loop PyObject_Call sin loop main", walked)
		spliced, _ := Runtime{}.Attach(code.Target{}).(code.Splicer).Splice(stack)
		for _, frame := range spliced.Frames {
			if frame.Name == nil && frame.Native >= len(stack.Frames) || frame.Name != nil && len(frame.Name.Frames) != 1 {
				t.Errorf("got the frame %+v", frame)
			}
		}
	})
}
