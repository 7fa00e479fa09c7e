package v8

import (
	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

const corruptProblem = "a JavaScript function was not what V8 makes: the process's memory is corrupt or paged out, or this is a patched build"

var (
	corrupt  = code.Marked(code.Unknown, corruptProblem)
	regexpOf = &code.Name{Frames: []code.Frame{{Method: "(regexp)"}}}
)

const inlinedHint = "functions that V8 may have inlined are not known where its code was being given up, or was gone before it was read"

// frame is a native frame, with the slots that it has if it is a JavaScript one. A slot that it lacks is 0.
type frame struct {
	time    code.Time
	pc      uint64
	calling bool
	fp      uint64 // 0 if it has no room for a function, or its place is not known

	context, function, bytecode, bytecodeOffset uint64
}

// readNative makes f the i-th frame of a stack.
func (f *frame) readNative(stack *code.NativeStack, i int) {
	native, fp := &stack.Frames[i], uint64(0)
	if i+1 < len(stack.Frames) && native.SP != 0 && stack.Frames[i+1].SP != 0 {
		fp = stack.Frames[i+1].SP - 16 // under the return address
	}
	f.readSlots(&stack.Innermost, native.SP, fp)
	f.time, f.pc, f.calling = stack.Innermost.Time, native.PC, i > 0
}

// readSlots reads those that lie between a stack pointer and a frame pointer.
func (f *frame) readSlots(stack *code.Cursor, sp, fp uint64) {
	f.fp, f.context, f.function, f.bytecode, f.bytecodeOffset = 0, 0, 0, 0, 0
	if fp < sp+slotFunction {
		return
	}
	slot := func(distance uint64) (word uint64) {
		if fp-sp >= distance {
			word, _ = stack.Word(fp - distance)
		}
		return word
	}
	if f.fp, f.context, f.function = fp, slot(slotContext), slot(slotFunction); f.mayBeJavaScript() {
		f.bytecode, f.bytecodeOffset = slot(slotBytecode), slot(slotBytecodeOffset)
	}
}

func (f *frame) mayBeJavaScript() bool { return isObject(f.context) && isObject(f.function) }

// offsetIn turns an interpreter's offset, which is from the tagged address of its array, into one in the bytecode.
func (h *heap) offsetIn(raw int64) (int32, bool) {
	offset := raw - int64(h.bytecodeData) + 1
	return int32(offset), -1 <= offset && offset < maxTableBytes
}

func (h *heap) savedOffset(f *frame) (int32, bool) {
	raw, isSmi := asSmi(f.bytecodeOffset)
	offset, ok := h.offsetIn(int64(raw))
	return offset, isSmi && ok
}

// unoptimized returns the function of a frame that has bytecode. If it has none, mark says why, or is nil if the frame
// may not be JavaScript's at all.
func (s *source) unoptimized(f *frame) (w witness, mark *code.Name) {
	switch walked := s.walk.frameAt(f.fp); {
	case walked == nil || f.fp == 0:
		return s.byBytecode(f), nil
	case walked.role == roleCorrupt:
		s.Problem(corruptProblem)
		return witness{}, corrupt
	case walked.role == roleHasBytecode:
		return s.witnessOf(walked), capture.Undescribed
	}
	return witness{}, nil
}

// nameGenerated returns nil if it cannot name a frame.
func (s *source) nameGenerated(f *frame) *code.Name {
	walked := s.walk.frameAt(f.fp)
	switch {
	case walked != nil && walked.role == roleCorrupt && f.fp != 0:
		s.Problem(corruptProblem)
		return corrupt
	case walked != nil && walked.role <= roleHasBytecode:
		if name := s.nameWalked(f, walked); name != nil {
			return name
		}
	}
	c := s.knownCode(f.pc)
	switch {
	case c != nil && c.seen.holds(f.time):
	case f.mayBeJavaScript():
		c = s.codeNow(f.pc)
	default:
		c = s.stubCode(f)
	}
	switch {
	case c == nil:
	case c.kind == regexpCode && (c.seen.holds(f.time) || f.fp != 0 && !f.mayBeJavaScript()):
		return regexpOf
	case c.kind == optimizedCode && !f.calling && s.hasOtherFunction(f, c): // the unwinder has taken the caller's frame for its own
	case c.kind >= baselineCode && c.function.function != nil && c.seen.holds(f.time), c.kind == optimizedCode && s.ranUnwalked(f, c):
		return s.nameIn(c, c.function, f)
	case c.kind == baselineCode && c.now.data.tagged() == f.bytecode, c.kind == trampolineCode:
		if w := s.byBytecode(f); w.function != nil {
			c.function = w
			return s.nameIn(c, w, f)
		}
	}
	return nil
}

// nameWalked is for a frame whose function the walker saw. If it has no slots, that is the one in RDI, which may be any.
func (s *source) nameWalked(f *frame, walked *walkedFrame) *code.Name {
	w := s.witnessOf(walked)
	if w.function == nil {
		return nil
	}
	text, hasText := s.walk.instructionsAt(f.pc, walked)
	c := s.knownCode(f.pc)
	if c != nil && hasText && c.function.is(w.function) && c.ran(f.pc, text) && (!c.incomplete || s.heap.isCurrent(c.seen)) {
		return s.nameIn(c, w, f)
	}
	switch c = s.codeNow(f.pc); {
	case c != nil && (s.heap.owns(w, c.now) || c.kind == trampolineCode && f.fp != 0):
		if c.kind != optimizedCode {
			c.function = w
		}
		if hasText && !c.ran(f.pc, text) {
			// The collector may have updated the pointers in it. Or the function has new code where the old was.
			if c.readText(s.heap); !c.seen.holds(f.time) && !c.mayHaveRun(f.pc, text) {
				break
			}
		}
		return s.nameIn(c, w, f)
	case f.fp == 0:
		return nil
	case c != nil && c.kind == baselineCode && hasText && c.ran(f.pc, text): // the function has moved
		return s.nameAtBytecode(w, code.Baseline, noOffset)
	}
	return s.nameWithoutCode(w)
}

// nameIn names a frame that is known to have run some code, of some function.
func (s *source) nameIn(c *compiled, w witness, f *frame) *code.Name {
	tier, offset, ok := code.Interpreted, int32(0), false
	switch c.kind {
	case optimizedCode:
		if name := s.nameInOptimized(c, f); name != nil {
			return name
		}
		return s.nameWithoutCode(w)
	case baselineCode:
		tier = code.Baseline
		offset, ok = c.offsets.at(int32(f.pc - c.start))
	default:
		offset, ok = s.heap.savedOffset(f)
	}
	if !ok {
		offset = noOffset
	}
	return s.nameAtBytecode(w, tier, offset)
}

// nameWithoutCode names a function that may have others inlined in it.
func (s *source) nameWithoutCode(w witness) *code.Name {
	s.loadLines(w)
	if frame := s.frameAt(w.function, -1); w.withoutCode == nil || w.withoutCode.Frames[1] != frame {
		w.withoutCode = &code.Name{Frames: []code.Frame{{Method: code.Unknown}, frame}, Hint: inlinedHint}
	}
	return w.withoutCode
}
