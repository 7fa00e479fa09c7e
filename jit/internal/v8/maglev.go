package v8

import (
	"encoding/binary"
	"slices"
)

// safepoint is a call in Maglev's code that has a deoptimization entry.
type safepoint struct {
	returnsTo int32
	entry     int
}

const safepointHeaderBytes = 16

// safepointWidths is how many bytes each field of a safepoint has.
type safepointWidths struct{ pc, entry, total int }

func widthsOf(header []byte) (w safepointWidths, count int) {
	count, config := int(binary.LittleEndian.Uint32(header[4:])), int(binary.LittleEndian.Uint32(header[8:]))
	w = safepointWidths{pc: config >> 4 & 7, entry: config >> 7 & 7}
	if w.total = 2*w.pc + w.entry + 1 + config>>1&7; config&1 == 0 { // none has an entry
		count = 0
	}
	return w, count
}

func parseSafepoints(rows []byte, w safepointWidths) (found []safepoint) {
	number := func(field []byte) int32 {
		var padded [4]byte
		copy(padded[:], field)
		return int32(binary.LittleEndian.Uint32(padded[:]))
	}
	for row := range slices.Chunk(rows, w.total) {
		if entry := number(row[w.pc:][:w.entry]); entry > 0 {
			found = append(found, safepoint{number(row[:w.pc]), int(entry - 1)})
		}
	}
	return found
}

// safepoints reads the table that follows the instructions.
func (h *heap) safepoints(c codeObject) ([]safepoint, bool) {
	var header [safepointHeaderBytes]byte
	if !h.read(c.start+c.size, header[:]) {
		return nil, false
	}
	w, count := widthsOf(header[:])
	if count > int(c.size) || count*w.total > h.budget {
		return nil, false
	}
	rows := make([]byte, count*w.total)
	ok := count == 0 || h.read(c.start+c.size+safepointHeaderBytes, rows)
	return parseSafepoints(rows, w), ok
}

// readMaglev adds what Maglev's tables lack. They do not say which call an exit stands for, and in Node 24 they have no
// positions. There, the frames that the deoptimizer would make give those of the calls.
func (s *source) readMaglev(c *compiled) bool {
	safepoints, ok := s.heap.safepoints(c.now)
	for _, point := range safepoints {
		if point.entry >= len(c.exits.returns) {
			return false
		}
		c.exits.returns[point.entry] = point.returnsTo
	}
	if !ok || len(c.positions) > 0 {
		return ok
	}
	h := s.heap
	translations, hasTranslations := h.bytesIn(c.now.data, arrayData)
	literals, hasLiterals := h.objectAt(c.now.data, h.deoptLiterals)
	if !hasTranslations || !hasLiterals {
		return false
	}
	c.calls, c.positions = nil, positionTable{{0, noPosition}}
	inlinings := map[inlinedCall]int{}
	decoder := translationDecoder{encoded: translations, budget: maxTranslationSteps}
	for _, point := range safepoints {
		start, ok := h.smiAt(c.now.data, h.deoptEntry(point.entry)+deoptTranslation)
		frames, decoded := decoder.frames(int(start))
		if !ok || !decoded || point.returnsTo <= c.positions[len(c.positions)-1].offset {
			return false
		}
		at, ok := s.positionOf(c, frames, literals, inlinings)
		if !ok {
			return false
		}
		c.positions = append(c.positions, positionEntry{point.returnsTo - 1, at}, positionEntry{point.returnsTo, noPosition})
	}
	return true
}

// positionOf returns that of the innermost of some frames, and adds their calls to the code's.
func (s *source) positionOf(c *compiled, frames []translatedFrame, literals heapObject, inlinings map[inlinedCall]int) (position, bool) {
	at := noPosition
	for depth, frame := range frames {
		o, _ := s.heap.objectAt(literals, frame.literal)
		of, ok := s.heap.shared(o)
		if !ok || depth == 0 && of.identity != c.owner {
			return 0, false
		}
		w := witness{s.functionOf(of), of.object.tagged()}
		if w.function == nil {
			return 0, false
		}
		inlining := -1
		if call := (inlinedCall{at, w}); depth > 0 {
			if inlining, ok = inlinings[call]; !ok {
				inlining, inlinings[call], c.calls = len(c.calls), len(c.calls), append(c.calls, call)
			}
		}
		if at = newPosition(-1, inlining); s.loadPositions(w) {
			at = newPosition(w.placeOf(w.positions.at(frame.offset)), inlining)
		}
	}
	return at, len(c.calls) <= maxInlinings
}
