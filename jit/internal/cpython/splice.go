package cpython

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

const threadProblem = "a thread ran Python code, but CPython's list of threads did not have it: the process has over 4,000 threads, " +
	"or this is a patched build"

var unlistedThread = code.Marked(code.Unknown, threadProblem)

// Splice implements code.Splicer.
func (s *source) Splice(stack *code.NativeStack) (code.Spliced, bool) {
	if !s.Accept(stack.Walked) {
		return code.Spliced{}, false
	}
	s.read(stack.Walked)
	w, native, out := &s.walk, stack.Frames, &s.splice
	if len(w.loops) == 0 && !w.whole && slices.ContainsFunc(native, w.isLoop) {
		s.Problem(threadProblem)
		w.names, w.loops = append(w.names, unlistedThread), append(w.loops, loop{end: 1})
	}
	out.Reset()
	loops, placed, idle := w.loops, 0, w.idleLoop(stack)
	for i := 0; i < len(native); i++ {
		if len(loops) == 0 || i == idle || !w.runs(native, i, loops[0]) {
			out.Keep(i)
			continue
		}
		if names := w.names[placed:loops[0].end]; len(names) == 0 {
			out.Keep(i) // it has returned from its last function
		} else {
			out.DropPlumbing(func(between int) bool { return passesOn(&native[between], native[i].Image) })
			out.Add(names...)
			if i+1 < len(native) && native[i+1].Generated {
				i++ // the trampoline of -X perf, which has the same name
			}
		}
		if placed, loops = loops[0].end, loops[1:]; len(loops) == 0 && !w.whole {
			return out.Result(false)
		}
	}
	if placed < len(w.names) {
		out.Add(capture.Gap)
		out.Add(w.names[placed:]...)
	}
	return out.Result(stack.Whole && placed == len(w.names))
}

// runs reports whether a native frame is a given call of the loop.
func (w *walk) runs(native []code.NativeFrame, i int, l loop) bool {
	if holds, known := capture.Holds(native, i, l.address); known && l.address != 0 {
		return holds
	}
	return w.isLoop(native[i])
}

func (w *walk) isLoop(frame code.NativeFrame) bool {
	cold := frame.Function != 0 && frame.Function <= w.ColdEntry && w.ColdLow <= frame.PC
	return frame.Function == w.Loop || frame.Method == loopName || cold
}

// idleLoop is for the versions that are matched by counting. It returns the native frame of a loop that has yet to link
// its Python frame, or has unlinked it; or -1.
func (w *walk) idleLoop(stack *code.NativeStack) int {
	if w.Minor > 10 || !w.whole || !stack.Whole {
		return -1
	}
	count := 0
	for _, frame := range stack.Frames {
		if w.isLoop(frame) {
			count++
		}
	}
	// More are left over in a greenlet, whose C stack goes on in its parent's frames.
	if first := slices.IndexFunc(stack.Frames, w.isLoop); count == len(w.loops)+1 && first <= 1 {
		return first
	}
	return -1
}

// plumbing is how the names start of the functions that only take a call from one Python function to another.
var plumbing = []string{
	"_PyEval_", "PyEval_", "_PyFunction_", "function_code_fastcall", "call_function", "do_call_core", "method_vectorcall",
	"PyObject_Call", "_PyObject_Call", "PyObject_Vectorcall", "_PyObject_Vectorcall", "_PyObject_FastCall", "_PyObject_MakeTpCall",
	"PyVectorcall_", "_PyVectorcall_", "_Py_VectorCall", "object_vacall", "vectorcall_", "call_method", "call_attribute", "slot_", "_Py_slot_",
	"type_call", "property_descr_", "PyObject_GetAttr", "PyObject_GenericGetAttr", "_PyObject_GenericGetAttr",
	"gen_send", "gen_iternext", "_PyGen_Send", "PyGen_am_send", "PyIter_Send",
}

// passesOn also takes the interpreter's unnamed functions for plumbing, so that a stripped one gives the same callers.
func passesOn(frame *code.NativeFrame, interpreterImage string) bool {
	return frame.Image == interpreterImage && (frame.Method == code.Unknown ||
		slices.ContainsFunc(plumbing, func(prefix string) bool { return strings.HasPrefix(frame.Method, prefix) }))
}
