package v8

import (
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
	role       role
	id, shared uint64
	identity
}

// instructions is the bytes around a PC, from instructionsBefore before it.
type instructions [16]byte

const instructionsBefore = 8

// walk is what the walker wrote at one sample.
type walk struct {
	frames       map[uint64]walkedFrame  // by frame pointer; at 0 is the function in RDI
	instructions map[uint64]instructions // by PC
}

// read fills s.walk, and keeps the descriptions.
func (s *source) read(walked []byte) {
	w := &s.walk
	// A map that a deep stack has made large would make each clear slow.
	if w.frames == nil || len(w.frames) > 256 {
		*w = walk{map[uint64]walkedFrame{}, map[uint64]instructions{}}
	}
	clear(w.frames)
	clear(w.instructions)
	var described *function
	var pieces text
	for kind, entry := range capture.Entries(walked) {
		switch {
		case kind == kindFrame:
			w.frames[entry.Word(0)] = walkedFrame{role(entry.Word(1)), entry.Word(2), entry.Word(3), identityIn(entry.Word(4))}
		case kind == kindInstructions && len(entry) == 8+len(instructions{}):
			w.instructions[entry.Word(0)] = instructions(entry[8:])
		case kind == kindFunction:
			described, pieces = &function{identity: identityIn(entry.Word(2)), start: int32(entry.Word(3))}, pieces[:0]
			described.script = script{entry.Word(1), described.identity.script, int32(entry.Word(3) >> 32), int(uint32(entry.Word(4)))}
		case described == nil:
		case kind == kindLatin1:
			pieces = pieces.add(entry, 1)
		case kind == kindUTF16:
			pieces = pieces.add(entry, 2)
		case kind == kindFile:
			described.name, pieces = pieces.String(), pieces[:0]
		case kind == kindDescribed:
			described.file = pieces.String()
			s.keep(described)
			described = nil
		}
	}
}

func identityIn(word uint64) identity { return identity{int32(word), int32(word >> 32)} }

// witnessOf returns the function of a walked frame. It has none if its description has not come and it is gone by now.
func (s *source) witnessOf(frame walkedFrame) witness {
	w := witness{s.functions.Get(frame.id), frame.shared}
	if w.function == nil {
		if now, ok := s.heap.sharedAt(frame.shared); ok && now.identity == frame.identity {
			w.function = s.functionOf(now)
		}
	}
	return w
}
