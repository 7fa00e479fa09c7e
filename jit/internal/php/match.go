package php

import (
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
)

// match pairs the runs of a walk with the native calls of the loop, in order. Nothing in a run tells where its native
// frame is, so they are counted. Those that have no partner are removed.
//
// A loop has no run while it frees the variables of its last function, which may call a destructor. A run has no loop
// just before the loop is called, and just after a generator has yielded.
func (s *source) match(stack *code.NativeStack) (certain bool) {
	w, native := &s.walk, stack.Frames
	if len(s.loops) > 0 && slices.ContainsFunc(native[:s.loops[0]], switchesFibers) {
		return false // the frames may be those of the fiber before
	}
	surplus := len(s.loops) - len(w.runs)
	if !w.whole || !stack.Whole { // they cannot be counted, but the innermost pair may differ in kind
		surplus = 0
		if !w.agrees(native, s.loops, w.runs) && w.runs[0].kind == generatorRun {
			surplus = -1
		} else if !w.agrees(native, s.loops, w.runs) {
			surplus = 1
		}
	}
	switch surplus {
	case 0:
	case 1:
		idle, known := s.idleLoop(native)
		if !known {
			return false
		}
		s.loops = slices.Delete(s.loops, idle, idle+1)
	case -1:
		if first := w.runs[0]; first.builtins.end > 0 || first.frames.end > 1 && first.kind != generatorRun {
			return false
		}
		w.runs = slices.Delete(w.runs, 0, 1)
	default:
		return false
	}
	return w.agrees(native, s.loops, w.runs)
}

// agrees reports whether each loop was called as its run must have been. An extension may hook those calls.
func (w *walk) agrees(native []code.NativeFrame, loops []int, runs []run) bool {
	for i := range min(len(loops), len(runs)) {
		if caller := loops[i] + 1; caller < len(native) && runs[i].kind != unknownRun {
			if kind := w.kindCalledFrom(native[caller].PC); kind != unknownRun && kind != runs[i].kind {
				return false
			}
		}
	}
	return true
}

// idleLoop finds the one loop that has no run. It is the innermost, or one that is freeing something.
func (s *source) idleLoop(native []code.NativeFrame) (idle int, known bool) {
	freeing := 0
	for i := 1; i < len(s.loops); i++ {
		if slices.ContainsFunc(native[s.loops[i-1]:s.loops[i]], destroys) {
			idle = i
			freeing++
		}
	}
	return idle, freeing == 0 || freeing == 1 && s.walk.runsInnermost
}

func destroys(frame code.NativeFrame) bool {
	switch frame.Method {
	case "zend_objects_store_del", "zend_objects_destroy_object", "zend_gc_collect_cycles", "_php_stream_free":
		return true
	}
	return false
}

func switchesFibers(frame code.NativeFrame) bool {
	return frame.Method == "zend_fiber_switch_context" || frame.Method == "jump_fcontext"
}
