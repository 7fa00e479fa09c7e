package v8

import (
	"encoding/binary"
	"unicode/utf16"
)

// The layout of strings, and the bits of their instance types.
const (
	stringLength = 12
	stringFirst  = 16 // its characters, or the string that has them
	stringSecond = 24 // the rest of a cons, a slice's offset, or where an external string's characters are

	firstNonStringType instanceType = 128
	representationBits instanceType = 7
	oneByteBit         instanceType = 8
	uncachedBit        instanceType = 16 // only a C++ object knows where the characters are

	sequentialString, consString, externalString, slicedString, thinString instanceType = 0, 1, 2, 3, 5
)

const maxNameLength = 2048

// piece is characters that lie together in memory.
type piece struct {
	address uint64
	length  int
	width   int // 1 for Latin-1, 2 for UTF-16
}

func (h *heap) stringLength(o heapObject) (int, bool) {
	length, ok := h.uint32(o, stringLength)
	return int(length), ok && o.kind < firstNonStringType
}

// pieces returns those of a string, in order.
func (h *heap) pieces(root heapObject) (found []piece, ok bool) {
	const maxSteps = 256
	pending := []heapObject{root}
	for steps := 0; len(pending) > 0; steps++ {
		o := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		length, ok := h.stringLength(o)
		if !ok || steps == maxSteps {
			return nil, false
		}
		switch o.kind & representationBits {
		case consString:
			second, ok := h.field(o, stringSecond)
			if pending = append(pending, second); !ok {
				return nil, false
			}
			fallthrough
		case thinString:
			o, ok = h.field(o, stringFirst)
			pending = append(pending, o)
		default:
			var p piece
			p, ok = h.flat(o, length)
			found = append(found, p)
		}
		if !ok {
			return nil, false
		}
	}
	return found, true
}

// flat is for a string that has one piece.
func (h *heap) flat(o heapObject, length int) (piece, bool) {
	var skipped int32
	if o.kind&representationBits == slicedString {
		var hasOffset, hasParent bool
		skipped, hasOffset = h.smi(o, stringSecond)
		if o, hasParent = h.field(o, stringFirst); hasParent && o.kind&representationBits == thinString {
			o, hasParent = h.field(o, stringFirst)
		}
		if !hasOffset || !hasParent || skipped < 0 {
			return piece{}, false
		}
	}
	p, ok := piece{address: o.address + stringFirst, length: length, width: 2}, true
	if o.kind&oneByteBit != 0 {
		p.width = 1
	}
	switch o.kind & (representationBits | uncachedBit | ^(firstNonStringType - 1)) {
	case sequentialString:
	case externalString:
		p.address, ok = h.word(o.address + stringSecond)
	default:
		ok = false
	}
	p.address += uint64(skipped) * uint64(p.width)
	return p, ok
}

// name reads a string, cut to maxNameLength.
func (h *heap) name(o heapObject) (string, bool) {
	pieces, ok := h.pieces(o)
	var t text
	for _, p := range pieces {
		raw := make([]byte, min(p.length, maxNameLength-len(t))*p.width)
		if len(raw) > 0 && !h.read(p.address, raw) {
			return "", false
		}
		t = t.add(raw, p.width)
	}
	return t.String(), ok
}

// eitherName reads the first of two fields that holds a string that is not empty, if one does.
func (h *heap) eitherName(o heapObject, fields ...uint64) (string, bool) {
	for _, at := range fields {
		if _, none := h.smi(o, at); none {
			continue
		}
		value, ok := h.field(o, at)
		if !ok {
			return "", false
		} else if length, isString := h.stringLength(value); isString && length > 0 {
			return h.name(value)
		}
	}
	return "", true
}

// text is UTF-16, as JavaScript has it.
type text []uint16

func (t text) add(raw []byte, width int) text {
	for ; len(raw) >= width; raw = raw[width:] {
		t = append(t, unitAt(raw, width))
	}
	return t
}

func unitAt(raw []byte, width int) uint16 {
	if width == 1 {
		return uint16(raw[0])
	}
	return binary.LittleEndian.Uint16(raw)
}

func (t text) String() string { return string(utf16.Decode(t)) }
