package v8

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	builtinPrefix   = "Builtins_"
	interpreterName = builtinPrefix + "InterpreterEntryTrampoline"
)

var unproved = code.Marked(code.Unknown, "without BPF, a JavaScript function is [unknown] if it was new, or was moved or freed before it was read; "+
	"a counter's status says whether it has BPF, which a new process gets after 10 to 20 ms")

// placed is what becomes of a native frame.
type placed struct {
	name   *code.Name // nil if it is not JavaScript's
	native bool       // it stays, as the callee of name if there is one
}

// SplicesUnwalked implements code.StackSplicer.
func (s *source) SplicesUnwalked() bool { return s.heap != nil }

// begin reports whether a sample is one to name.
func (s *source) begin(tid int32, walked []byte) bool {
	unwalked := len(walked) == 0
	if s.heap == nil || !unwalked && !s.Accept(walked) {
		return false
	}
	if s.hurried.Load() != unwalked {
		s.hurried.Store(unwalked)
	}
	s.read(tid, walked)
	return true
}

// Prepare implements code.StackSplicer. It names the frames on the chain of frame pointers, only to fill the caches.
func (s *source) Prepare(innermost *code.Cursor) {
	if !s.begin(innermost.TID, innermost.Walked) || !innermost.Exact {
		return
	}
	name := func(c *code.Cursor, pc uint64) {
		f := frame{time: c.Time, pc: pc, calling: pc != innermost.PC}
		if f.readSlots(c, c.SP, c.FP); f.mayBeJavaScript() && s.isGenerated(pc) {
			s.nameGenerated(&f)
		} else if offset, ok := s.heap.savedOffset(&f); ok {
			if w, _ := s.unoptimized(&f); w.function != nil {
				s.nameAtBytecode(w, code.Interpreted, offset)
			}
		}
	}
	if caller := *innermost; leavers[code.Host](&caller, s.instructionAt, s.isReturn) {
		name(&caller, caller.PC-1)
	}
	for c, pc := *innermost, innermost.PC; c.FP >= c.SP; pc-- {
		name(&c, pc)
		var copied bool
		if pc, copied = c.Word(c.FP + 8); !copied {
			break
		}
		pc, c.SP = code.Host.CodeAddress(pc), c.FP+16
		c.FP, _ = c.Word(c.FP)
	}
}

// Splice implements code.Splicer.
func (s *source) Splice(stack *code.NativeStack) (code.Spliced, bool) {
	if !s.begin(stack.Innermost.TID, stack.Walked) {
		return code.Spliced{}, false
	}
	s.placed = s.placed[:0]
	for i := range stack.Frames {
		s.placed = append(s.placed, s.place(stack, i))
	}
	out, native := &s.splice, stack.Frames
	out.Reset()
	for i, p := range s.placed {
		interpreting := i+1 < len(native) && s.placed[i+1].name != nil && s.placed[i+1].name.Tier == code.Interpreted
		if p.native && (p.name != nil || !interpreting || !isHandler(&native[i])) {
			out.Keep(i)
		}
		if p.name != nil {
			out.DropPlumbing(func(between int) bool { return passesOn(&native[between]) })
			out.Add(p.name)
		}
	}
	return out.Result(stack.Whole)
}

func (s *source) place(stack *code.NativeStack, i int) placed {
	if s.recurses(stack.Frames, i) {
		return s.placed[i-1]
	}
	var f frame
	f.readNative(stack, i)
	native := &stack.Frames[i]
	if native.Generated {
		// The deoptimizer's return address is the end of one exit, and so looks like the start of the next.
		f.calling = f.calling && !strings.HasPrefix(stack.Frames[i-1].Method, builtinPrefix+"DeoptimizationEntry")
		name := s.nameGenerated(&f)
		if name == regexpOf && native.Method != code.Unknown {
			name = nil // a perf map has its pattern
		}
		return placed{name, name == nil}
	}
	offset, interpreted := s.heap.savedOffset(&f)
	if !isObject(f.bytecode) || !interpreted && (!isObject(f.bytecodeOffset) || s.walk.frameAt(f.fp) == nil) {
		return placed{native: true}
	}
	switch w, mark := s.unoptimized(&f); {
	case w.function == nil && mark == nil && native.Method == interpreterName:
		return placed{name: unproved}
	case w.function == nil:
		return placed{mark, mark == nil}
	case !interpreted: // a builtin is making or leaving the frame
		return placed{s.nameAtBytecode(w, code.Baseline, noOffset), true}
	default:
		if i == 1 && isHandler(&stack.Frames[0]) {
			offset = s.heap.liveOffset(&stack.Innermost, &f, offset)
		}
		return placed{name: s.nameAtBytecode(w, code.Interpreted, offset)}
	}
}

// recurses reports whether a frame and its callee called generated code from one place in compiled code. That has one function,
// unlike the interpreter's code, so the two have one name.
func (s *source) recurses(frames []code.NativeFrame, i int) bool {
	if i < 2 || frames[i].PC != frames[i-1].PC || !frames[i].Generated || !frames[i-2].Generated {
		return false
	}
	name := s.placed[i-1].name
	return name != nil && (name.Tier == code.Optimized || name.Tier == code.Baseline)
}

// liveOffset is for an interrupted bytecode handler, which saves its offset in the frame only before a call.
func (h *heap) liveOffset(at *code.Cursor, f *frame, saved int32) int32 {
	offsetRegister, bytecodeRegister := 9, 12
	if code.Host == code.ARM64 {
		offsetRegister, bytecodeRegister = 19, 20
	}
	if len(at.Registers) > bytecodeRegister && at.Registers[bytecodeRegister] == f.bytecode {
		if offset, ok := h.offsetIn(int64(at.Registers[offsetRegister])); ok {
			return offset
		}
	}
	return saved
}

// isHandler is asked of what the interpreter has called. In a stripped file, its handlers have no names.
func isHandler(frame *code.NativeFrame) bool {
	return !frame.Generated && (frame.Method == code.Unknown || strings.HasPrefix(frame.Method, builtinPrefix) && strings.HasSuffix(frame.Method, "Handler"))
}

// plumbing is how the names start of the builtins that only take a call from one JavaScript function to another.
var plumbing = []string{"Call", "Construct", "JSConstruct", "Interpreter", "LoadIC", "StoreIC", "KeyedLoadIC", "KeyedStoreIC"}

func passesOn(frame *code.NativeFrame) bool {
	builtin, ok := strings.CutPrefix(frame.Method, builtinPrefix)
	return isHandler(frame) || ok && slices.ContainsFunc(plumbing, func(prefix string) bool { return strings.HasPrefix(builtin, prefix) })
}
