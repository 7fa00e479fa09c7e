package php

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

const corruptProblem = "a PHP frame was not what PHP makes: the process's memory is corrupt or paged out, or this is a patched build"

var (
	corrupt   = code.Marked(code.Unknown, corruptProblem)
	unmatched = code.Marked(code.Unknown, "PHP's frames did not match its C stack, as for a moment when it switches fibers or resumes a generator")
)

// Splice implements code.Splicer.
func (s *source) Splice(stack *code.NativeStack) (code.Spliced, bool) {
	if !s.Accept(stack.Walked) {
		return code.Spliced{}, false
	}
	s.read(stack.Walked)
	w, native := &s.walk, stack.Frames
	if s.findLoops(native); len(s.loops) == 0 && (stack.Whole || !w.mainThread) {
		return code.Spliced{}, false // the list is another thread's or another fiber's, or has yet to be run
	}
	switch {
	case s.hasRun:
	case len(w.runs) > 0:
		s.hasRun, s.frameless = true, readFrameless(s.Memory, &w.executor)
		if !s.StillRuns() {
			s.frameless = nil
		}
	case len(s.loops) > 0 && w.whole: // a build with another layout may seem never to have a frame
		w.markCorrupt()
	}
	s.noteCorruption()
	s.splice.Reset()
	if !s.match(stack) {
		return s.markLoops(stack)
	}
	next := 0 // of the native frames
	for i, r := range w.runs {
		if i < len(s.loops) {
			s.addRun(native, extent{next, s.loops[i]}, r)
			next = s.loops[i] + 1
			continue
		}
		if i == len(s.loops) {
			s.keepNative(native, extent{next, len(native)})
			s.splice.Add(capture.Gap)
		}
		for _, b := range w.builtins[r.builtins.start:r.builtins.end] {
			s.splice.Add(s.nameOf(b.function, position{}))
		}
		s.addFrames(w.frames[r.frames.start:r.frames.end])
	}
	if w.corrupt {
		s.splice.Add(corrupt)
	}
	if !w.whole || len(w.runs) > len(s.loops) {
		return s.splice.Result(false)
	}
	s.keepNative(native, extent{next, len(native)})
	return s.splice.Result(stack.Whole)
}

// noteCorruption lets a lone bad frame pass, since PHP frees a few functions just before it unlinks their frames.
func (s *source) noteCorruption() {
	const lasting = 3
	if s.corruptWalks++; !s.walk.corrupt {
		s.corruptWalks = 0
	} else if s.corruptWalks == lasting {
		s.Problem(corruptProblem)
	}
}

func (s *source) findLoops(native []code.NativeFrame) {
	s.loops = s.loops[:0]
	for i := range native {
		if s.walk.isLoop(native, i) {
			s.loops = append(s.loops, i)
		}
	}
}

// markLoops puts [unknown] in the place of each loop.
func (s *source) markLoops(stack *code.NativeStack) (code.Spliced, bool) {
	next := 0
	s.findLoops(stack.Frames)
	for _, loop := range s.loops {
		s.keepNative(stack.Frames, extent{next, loop})
		s.splice.Add(unmatched)
		next = loop + 1
	}
	s.keepNative(stack.Frames, extent{next, len(stack.Frames)})
	return s.splice.Result(stack.Whole)
}

// keepNative leaves out the JIT's code, which is part of the loop's frame that follows it.
func (s *source) keepNative(native []code.NativeFrame, kept extent) {
	for i := kept.start; i < kept.end; i++ {
		if !s.isCompiled(&native[i]) || i == len(native)-1 {
			s.splice.Keep(i)
		}
	}
}

func (s *source) addFrames(frames []frame) {
	for _, f := range frames {
		s.splice.Add(s.nameOf(f.function, position{f.line, code.Interpreted}))
	}
}

// addRun adds the native frames that a loop has called, which end at the loop's own, and then the run in its place.
func (s *source) addRun(native []code.NativeFrame, callees extent, r run) {
	w, out, image := &s.walk, &s.splice, native[callees.end].Image
	frames, builtins := w.frames[r.frames.start:r.frames.end], w.builtins[r.builtins.start:r.builtins.end]
	add := func(name *code.Name) {
		out.DropPlumbing(func(i int) bool { return passesOn(&native[i], image) })
		out.Add(name)
	}
	compiled := callees.end > callees.start && s.isCompiled(&native[callees.end-1])
	if compiled {
		callees.end--
	}
	callees.end = s.withoutHandlers(native, callees, image)
	calling := callees.start > 0 || len(builtins) > 0
	for i := callees.start; i < callees.end; i++ {
		// A builtin may have no native frame, after a tail call.
		called, isBuiltin := s.frameless[native[i].Function]
		if at := slices.IndexFunc(builtins, func(b builtin) bool { return b.handler == native[i].Function }); at >= 0 {
			called, isBuiltin, builtins = builtins[at].function, true, builtins[at+1:]
		}
		if !isBuiltin || native[i].Method != code.Unknown {
			s.keepNative(native, extent{i, i + 1})
		}
		if isBuiltin {
			add(s.nameOf(called, position{}))
			calling = true
		}
	}
	if n := len(builtins); n > 0 && !builtins[n-1].fromC {
		add(s.nameOf(builtins[n-1].function, position{}))
	}
	if len(frames) == 0 {
		return
	}
	at := position{frames[0].line, code.Interpreted}
	if compiled {
		at.tier = code.Optimized
		if !calling { // compiled code keeps its opline up to date only for a call
			at.line = 0
		}
	}
	add(s.nameOf(frames[0].function, at))
	s.addFrames(frames[1:])
}

// withoutHandlers returns where a loop's callees end once the handlers of opcodes are left out. Without symbols, what the
// loop calls is taken for a handler.
func (s *source) withoutHandlers(native []code.NativeFrame, callees extent, engineImage string) (end int) {
	for end = callees.end; end > callees.start; end-- {
		frame := &native[end-1]
		unnamedHandler := end == callees.end && frame.Method == code.Unknown && s.frameless[frame.Function] == nil
		if frame.Image != engineImage || !unnamedHandler && !isHandler(frame.Method) {
			break
		}
	}
	return end
}

// isHandler knows the functions that run one opcode, or a part that several share.
func isHandler(method string) bool {
	return strings.HasPrefix(method, "ZEND_") && strings.Contains(method, "_HANDLER") ||
		strings.HasPrefix(method, "zend_") && strings.Contains(method, "_helper_SPEC")
}

// plumbing is how the names start of the functions that only take a call from one PHP function to another.
var plumbing = []string{
	"zend_call_", "_call_user_function", "zend_generator_", "zend_user_it_", "zend_fe_", "zend_std_", "zend_fetch_dimension_",
	"zend_objects_destroy_object", "zend_objects_store_del", "zif_", "zim_", "zflf_",
}

// passesOn also takes PHP's unnamed functions for plumbing, so that a stripped one gives the same callers.
func passesOn(frame *code.NativeFrame, engineImage string) bool {
	return frame.Image == engineImage && (frame.Method == code.Unknown ||
		slices.ContainsFunc(plumbing, func(prefix string) bool { return strings.HasPrefix(frame.Method, prefix) }))
}
