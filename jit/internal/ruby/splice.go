package ruby

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

const unmatchedProblem = "a thread's control frames did not match its calls of " + loopName + ": this may be a patched build"

var switching = code.Marked(code.Unknown, "Ruby was switching to another fiber or thread, so the frames of this one were out of reach")

// Splice implements code.Splicer.
func (s *source) Splice(stack *code.NativeStack) (code.Spliced, bool) {
	if !s.Accept(stack.Walked) {
		return code.Spliced{}, false
	}
	s.read(stack.Walked)
	whole, problem := s.splicer.run(&s.walk, stack)
	if problem != "" {
		s.Problem(problem)
	}
	return s.splicer.out.Result(whole)
}

// splicer merges the two stacks of a sample, from the inside.
//
// C code runs Ruby code by pushing a frame with the flag FINISH and calling the loop, rb_vm_exec. Nothing else links the
// two, so they are matched by counting. The frames that one call of the loop has pushed are a group. A group's innermost
// frames may be methods in C, which are matched by their functions' addresses.
type splicer struct {
	*walk
	native []code.NativeFrame
	out    capture.Splice
	next   int   // the first native frame that has been neither kept nor dropped
	loops  []int // in native
	places []int // in native, of a group's methods in C
}

// run reports whether the result is a whole stack, and what was wrong with the process, if anything.
func (s *splicer) run(w *walk, stack *code.NativeStack) (whole bool, problem string) {
	s.walk, s.native, s.next, s.loops = w, stack.Frames, 0, s.loops[:0]
	defer func() { s.native = nil }()
	s.out.Reset()
	for i := range s.native {
		if frame := &s.native[i]; s.holds(frame.PC) && (frame.Function == s.Loop && s.Loop != 0 || frame.Method == loopName) {
			s.loops = append(s.loops, i)
		}
	}
	frames, loops, nativeWhole := w.frames, s.loops, stack.Whole || w.endsAtVMStack(s.native)
	switch belongs := s.belongsTo(stack); {
	case len(loops) == 0 && (!belongs || nativeWhole && !slices.ContainsFunc(frames, frame.isNamed)): // at its exit Ruby frees its stack
		s.keepTo(len(s.native))
		return stack.Whole, ""
	case !belongs:
		frames, w.whole = []frame{{name: switching}}, false
	case frames[len(frames)-1].name == corrupt:
		problem = corruptProblem
	}
	switch spare := s.spareLoops(frames, nativeWhole); {
	case spare == 1:
		loops = loops[1:]
	case spare == -1 && frames[0].finish:
		s.out.Add(frames[0].name)
		frames = frames[1:]
	case spare != 0:
		s.addAfterGap(frames, append(loops, len(s.native))[0])
		return false, unmatchedProblem
	}
	for ; len(frames) > 0 && len(loops) > 0; loops = loops[1:] {
		end := slices.IndexFunc(frames, func(f frame) bool { return f.finish }) + 1
		if end == 0 {
			end = len(frames)
		}
		s.addGroup(frames[:end], loops[0])
		frames = frames[end:]
	}
	switch {
	case len(frames) == 0 && !w.whole:
		return false, problem
	case nativeWhole && countC(frames) == len(frames): // a thread or a fiber may begin with a method in C
		s.addC(frames, len(s.native))
	case len(frames) > 0:
		s.addAfterGap(frames, len(s.native))
		return false, problem
	}
	s.keepTo(len(s.native))
	return nativeWhole && w.whole, problem
}

// endsAtVMStack reports whether the outermost frame is the one that starts a thread before 3.3. That frame has the VM's
// stack of 1 MiB in it, so its callers are never copied. They are the C library's.
func (w *walk) endsAtVMStack(native []code.NativeFrame) bool {
	const maxPadding = 64
	return len(native) > 0 && w.vmStack != 0 && w.vmStack-native[len(native)-1].SP <= maxPadding
}

// belongsTo is false for a thread that is not Ruby's, and while the thread's context and its stack are of two fibers.
func (w *walk) belongsTo(stack *code.NativeStack) bool {
	if len(w.frames) == 0 || len(stack.Frames) == 0 {
		return false
	}
	low, high := stack.Frames[0].SP, stack.Frames[len(stack.Frames)-1].SP
	if high < low { // a signal's handler is on a stack of its own
		return true
	}
	return w.tag == 0 || low <= w.tag && (w.tag < high || !stack.Whole || high == 0)
}

// spareLoops returns how many more calls of the loop there are than groups. The innermost call is spare once it has popped
// its frame, and is missing from the push of that frame until the call.
func (s *splicer) spareLoops(frames []frame, nativeWhole bool) int {
	switch {
	case nativeWhole && s.whole:
		groups := 0
		for _, f := range frames {
			if f.finish {
				groups++
			}
		}
		return len(s.loops) - groups
	case len(s.loops) == 0:
		return 0
	case frames[0].inC && s.loopStart(s.loops[0]) == 0:
		return 1
	case frames[0].finish && len(frames) > 1 && frames[1].inC && s.find(frames[1].address, s.loops[0]) >= 0:
		return -1
	}
	return 0
}

// countC counts the methods in C with which some frames begin.
func countC(frames []frame) (n int) {
	for n < len(frames) && frames[n].inC {
		n++
	}
	return n
}

func (s *splicer) addGroup(group []frame, loop int) {
	start, inC := s.loopStart(loop), countC(group)
	s.addC(group[:inC], start)
	callsRuby := s.next > 0 && inC == 0
	s.keepTo(start)
	for i, f := range group[inC:] {
		if i+inC == 0 && !callsRuby && s.native[start].Generated && f.function != nil {
			f.name = f.function.compiledName()
		}
		s.add(f.name)
	}
	s.next = loop + 1
}

// loopStart returns the innermost native frame that is a part of a call of the loop: vm_exec_core, or the JIT's code.
func (s *splicer) loopStart(loop int) int {
	const maxBeforeJIT = 2 // vm_exec_core and vm_sendish
	start := loop
	for i := loop - 1; i >= s.next; i-- {
		switch frame := &s.native[i]; {
		case frame.Generated:
			start = i
		case !s.holds(frame.PC) || s.native[start].Generated || loop-i > maxBeforeJIT:
			return start
		case i == loop-1 && (frame.Method == code.Unknown || strings.HasPrefix(frame.Method, "vm_exec_core")):
			start = i
		}
	}
	return start
}

// find returns the outermost native frame of a function, among those that are shortly before end, or -1.
func (s *splicer) find(function uint64, end int) int {
	const maxDistance = 64
	for i := end - 1; i >= max(s.next, end-maxDistance) && function != 0; i-- {
		if s.native[i].Function == function {
			return i
		}
	}
	return -1
}

// dispatch is how the names start of the functions through which the loop calls a method in C.
var dispatch = []string{"vm_call", "vm_sendish", "call_cfunc", "ractor_safe_call_cfunc"}

func dispatches(frame *code.NativeFrame) bool {
	return slices.ContainsFunc(dispatch, func(prefix string) bool { return strings.HasPrefix(frame.Method, prefix) })
}

// addC puts methods in C among the native frames before end, each as the caller of its function. If that function has
// left by a tail call, the method goes as far out as it can.
func (s *splicer) addC(methods []frame, end int) {
	s.places = slices.Grow(s.places[:0], len(methods))[:len(methods)]
	for i, method := range slices.Backward(methods) {
		if at := s.find(method.address, end); at >= 0 {
			s.places[i], end = at+1, at
			continue
		}
		for end > s.next && dispatches(&s.native[end-1]) {
			end--
		}
		s.places[i] = end
	}
	for i, method := range methods {
		place := s.places[i]
		if place > s.next && s.isUnnamed(&s.native[place-1], method.address) {
			s.keepTo(place - 1)
			s.next = place
		}
		s.keepTo(place)
		s.add(method.name)
	}
}

// isUnnamed reports whether a frame is of a function of a stripped Ruby. Its method then takes its place.
func (s *splicer) isUnnamed(frame *code.NativeFrame, function uint64) bool {
	return frame.Function == function && frame.Method == code.Unknown && s.holds(frame.PC)
}

// add leaves out the native frames since the last of Ruby's, unless one of them is outside Ruby itself.
func (s *splicer) add(name *code.Name) {
	s.out.DropPlumbing(func(i int) bool { return s.holds(s.native[i].PC) })
	s.out.Add(name)
}

func (s *splicer) addAfterGap(frames []frame, end int) {
	s.keepTo(end)
	s.out.Add(capture.Gap)
	for _, f := range frames {
		s.out.Add(f.name)
	}
}

func (s *splicer) keepTo(end int) {
	for ; s.next < end; s.next++ {
		s.out.Keep(s.next)
	}
}
