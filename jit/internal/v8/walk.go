package v8

import (
	"cmp"
	"sort"

	"github.com/proffs/proffs/jit/internal/capture"
)

// The entries of walker.bpf.c.
const (
	kindFrame = capture.KindOwn + iota
	kindInstructions
	kindFunction
	kindFile
	kindLatin1
	kindUTF16
	kindDescribed
	kindThread
)

// role is enum role of walker.bpf.c.
type role uint64

const (
	roleOptimized role = iota
	roleHasBytecode
	roleBuiltin
	roleCorrupt
)

// walkedFrame is what the walker saw in a frame that has a function.
type walkedFrame struct {
	fp         uint64 // 0 for the function in RDI
	role       role
	id, shared uint64
	identity
	code walkedCode
}

// walkedCode is the instructions that the walker copied at a PC.
type walkedCode struct {
	pc   uint64
	text instructions
}

// instructions is the bytes around a PC, from instructionsBefore before it.
type instructions [16]byte

const instructionsBefore = 8

// walk is what the walker wrote at one sample.
type walk struct {
	thread uint64        // its id in the first PID namespace; 0 if there was no walk
	frames []walkedFrame // by frame pointer
	// returnsTo is the code at the address on top of the stack, for the caller of a builtin that has no frame.
	returnsTo walkedCode
}

// frameAt returns nil if the walker saw no function at a frame pointer.
func (w *walk) frameAt(fp uint64) *walkedFrame {
	if i := sort.Search(len(w.frames), func(i int) bool { return w.frames[i].fp >= fp }); i < len(w.frames) && w.frames[i].fp == fp {
		return &w.frames[i]
	}
	return nil
}

// instructionsAt returns those at the PC of a frame. Code that has no frame yet has its PC in the first of the chain.
func (w *walk) instructionsAt(pc uint64, frame *walkedFrame) (instructions, bool) {
	copied := frame.code
	if frame.fp == 0 && len(w.frames) > 1 {
		copied = w.frames[1].code
	}
	if copied.pc != pc {
		copied = w.returnsTo
	}
	return copied.text, copied.pc == pc
}

// read begins a sample of a thread. It fills s.walk, and keeps the descriptions.
func (s *source) read(tid int32, walked []byte) {
	h, w := s.heap, &s.walk
	h.thread = tid
	h.forget()
	*w = walk{frames: w.frames[:0]}
	var described *function
	var pieces text
	var flags uint32 // of described
	for kind, entry := range capture.Entries(walked) {
		switch {
		case kind == kindThread:
			w.thread = entry.Word(0)
		case kind == kindFrame:
			w.frames = append(w.frames, walkedFrame{})
			f := &w.frames[len(w.frames)-1]
			f.fp, f.role, f.id, f.shared, f.identity = entry.Word(0), role(entry.Word(1)), entry.Word(2), entry.Word(3), h.identityIn(entry.Word(4))
		case kind == kindInstructions && len(entry) == 8+len(instructions{}):
			into := &w.returnsTo
			if last := len(w.frames) - 1; last >= 0 && w.frames[last].fp != 0 {
				into = &w.frames[last].code
			}
			into.pc, into.text = entry.Word(0), instructions(entry[8:])
		case kind == kindFunction:
			described, pieces = &function{identity: h.identityIn(entry.Word(2)), start: int32(entry.Word(3))}, pieces[:0]
			described.script = script{entry.Word(1), tid, described.identity.script, int32(entry.Word(3) >> 32), int(uint32(entry.Word(4)))}
			flags = uint32(entry.Word(4) >> 32)
		case described == nil:
		case kind == kindLatin1:
			pieces = pieces.add(entry, 1)
		case kind == kindUTF16:
			pieces = pieces.add(entry, 2)
		case kind == kindFile:
			described.name, pieces = cmp.Or(h.initializerName(flags), pieces.String()), pieces[:0]
		case kind == kindDescribed:
			described.file = pieces.String()
			s.keep(described)
			described = nil
		}
	}
}

func (h *heap) identityIn(word uint64) identity {
	return identity{h.thread, int32(word), int32(word >> 32)}
}

// witnessOf returns the function of a walked frame. It has none if its description has not come and it is gone by now.
func (s *source) witnessOf(frame *walkedFrame) witness {
	w := witness{s.functions.Get(frame.id), frame.shared}
	if w.function == nil {
		if now, ok := s.heap.sharedAt(frame.shared); ok && now.identity == frame.identity {
			w.function = s.functionOf(now)
		}
	}
	return w
}
