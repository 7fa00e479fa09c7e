package ruby

import (
	"encoding/binary"

	"github.com/proffs/proffs/jit/internal/remote"
)

// reader is a process's memory.
type reader interface {
	Read(...remote.Span) error
}

// heap reads Ruby's objects for the probe, which tries addresses that may hold anything.
type heap struct {
	memory  reader
	release uint16
}

// The types of object, and the flag that tells where their contents are.
const (
	typeString, typeArray, typeMask = 5, 7, 0x1f
	stringOnHeap, arrayEmbedded     = 1 << 13, 1 << 13
)

// words fills a slice, and reports whether it could.
func (h heap) words(address uint64, into []uint64) bool {
	raw := make([]byte, 8*len(into))
	if h.memory.Read(remote.Span{Address: address, Into: raw}) != nil {
		return false
	}
	for i := range into {
		into[i] = binary.LittleEndian.Uint64(raw[8*i:])
	}
	return true
}

// follow reads the word at an offset from an address, then that at the next offset from the result, and so on.
func (h heap) follow(address uint64, offsets ...uint64) (uint64, bool) {
	for _, offset := range offsets {
		var word [1]uint64
		if !h.words(address+offset, word[:]) {
			return 0, false
		}
		address = word[0]
	}
	return address, true
}

// leadsTo reports whether follow gives a value, which must not be null.
func (h heap) leadsTo(value, address uint64, offsets ...uint64) bool {
	found, ok := h.follow(address, offsets...)
	return ok && found == value && value != 0
}

// isString reports whether an object is a string with a given text.
func (h heap) isString(object uint64, text string) bool {
	var head [4]uint64
	if !h.words(object, head[:]) || head[0]&typeMask != typeString {
		return false
	}
	address, length := object+24, head[2]
	if head[0]&stringOnHeap != 0 {
		address = head[3]
	} else if h.release == ruby31 {
		address, length = object+16, head[0]>>14&31
	}
	found := make([]byte, len(text))
	return length == uint64(len(text)) && h.memory.Read(remote.Span{Address: address, Into: found}) == nil && string(found) == text
}

// elements returns the address of an array's.
func (h heap) elements(array uint64) (uint64, bool) {
	var head [5]uint64
	if !h.words(array, head[:]) || head[0]&typeMask != typeArray {
		return 0, false
	} else if head[0]&arrayEmbedded != 0 {
		return array + 16, true
	}
	return head[4], true
}

// symbolsPerArray is how many symbols each array in ruby_global_symbols.ids has.
const symbolsPerArray = 512

// isSymbol reports whether the symbol with a serial number has a name. table is the address of ruby_global_symbols.ids.
func (h heap) isSymbol(table, serial uint64, name string) bool {
	value, ok := h.follow(table, 0)
	for _, index := range []uint64{serial / symbolsPerArray, serial % symbolsPerArray * 2} {
		if ok {
			value, ok = h.elements(value)
		}
		if ok {
			value, ok = h.follow(value, 8*index)
		}
	}
	return ok && h.isString(value, name)
}

// serialOf finds one of the first symbols that Ruby makes, or returns 0.
func (h heap) serialOf(table uint64, name string) uint64 {
	const firstNamed = 128 // those before are characters
	for serial := uint64(firstNamed); serial < 2*symbolsPerArray; serial++ {
		if h.isSymbol(table, serial, name) {
			return serial
		}
	}
	return 0
}
