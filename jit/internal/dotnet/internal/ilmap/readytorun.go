package ilmap

import (
	"cmp"
	"io"
	"math/bits"
)

// Precompiled reads the map of a function of a loaded ReadyToRun image, given the offset of the image's header and the
// function's index. It returns nil if there is none.
func Precompiled(image io.ReaderAt, header int64, function uint32) ([]Entry, error) {
	const (
		signature                            = 'R' | 'T'<<8 | 'R'<<16
		majorVersion, sectionCount, sections = 4, 12, 16
		sectionBytes, maxSections, debugInfo = 12, 64, 105
		packedVersion                        = 16
	)
	in := input{from: image}
	if in.number(header, 4) != signature {
		return nil, cmp.Or(in.err, errDamaged)
	}
	format := Nibbles
	if version := in.number(header+majorVersion, 2); version > packedVersion {
		return nil, nil
	} else if version == packedVersion {
		format = Packed
	}
	for i := range min(in.number(header+sectionCount, 4), maxSections) {
		section := header + sections + i*sectionBytes
		if in.number(section, 4) != debugInfo {
			continue
		}
		element, found := in.element(in.number(section+4, 4), int64(function))
		if !found {
			break
		}
		// Functions with equal maps share one.
		back, at := in.unsigned(element)
		if back != 0 {
			at = element - back
		}
		return in.entries(at, format)
	}
	return nil, in.err
}

// unsigned reads a number whose first byte ends in a one for each byte that follows, and returns the offset after it.
func (in *input) unsigned(at int64) (value, next int64) {
	switch size := 1 + int64(bits.TrailingZeros8(^uint8(in.number(at, 1)))); {
	case size <= 4:
		return in.number(at, size) >> size, at + size
	case size > 5:
		in.err = cmp.Or(in.err, errDamaged)
	}
	return in.number(at+1, 4), at + 5
}

// element finds one in a sparse array. That has a binary tree for each 16 indexes, after a table of their offsets.
func (in *input) element(array, index int64) (at int64, found bool) {
	const perTree, hasLeft, hasRight = 16, 1, 2
	head, table := in.unsigned(array)
	if index >= head>>2 {
		return 0, false
	}
	width := int64(1) << min(head&3, 2)
	at = table + in.number(table+index/perTree*width, width)
	for bit := int64(perTree / 2); bit > 0; bit /= 2 {
		switch node, next := in.unsigned(at); {
		case node&(hasLeft|hasRight) == 0: // all below it is one element, whose index it holds
			return next, node>>2 == index%perTree
		case index&bit != 0 && node&hasRight != 0:
			at += node >> 2
		case index&bit == 0 && node&hasLeft != 0:
			at = next
		default:
			return 0, false
		}
	}
	return at, true
}
