// Package capture is what the runtimes that have a BPF walker share.
//
// An interpreter's frames change, and its functions may be freed, before a sample is read. So its walker copies them in
// the kernel, at the sample: for each frame an id and a position, and for each id that is new, a description such as
// the function's name. The runtime's package has the walker's source under bpf, written against include/walker.h, and
// its object file, from compile.sh.
//
// Its source embeds a [Base], reads a sample's [Entries], keeps descriptions in a [Cache], and puts the frames in
// place with a [Splice].
package capture

import (
	"encoding/binary"
	"iter"
)

// Kind is what an entry holds.
type Kind uint32

// The kinds that all walkers share, and the first that is a walker's own.
const (
	kindBegin Kind = 1 + iota
	// KindEnd comes last if the walk has reached the outermost frame.
	KindEnd
	kindAbsent
	KindOwn Kind = 16
)

// Entry is the bytes of one entry. They come from the process, so they may be anything.
type Entry []byte

// Word returns the entry's i-th 64-bit word, or 0 if it has none.
func (e Entry) Word(i int) uint64 {
	if len(e) < 8*(i+1) {
		return 0
	}
	return binary.LittleEndian.Uint64(e[8*i:])
}

// Entries yields the entries of a walk, in order.
func Entries(walked []byte) iter.Seq2[Kind, Entry] {
	const headerBytes = 8
	return func(yield func(Kind, Entry) bool) {
		for rest := walked; len(rest) >= headerBytes; {
			kind, length := Kind(binary.LittleEndian.Uint32(rest)), uint64(binary.LittleEndian.Uint32(rest[4:]))
			rest = rest[headerBytes:]
			if length > uint64(len(rest)) || !yield(kind, Entry(rest[:length])) {
				return
			}
			rest = rest[min((length+7)&^7, uint64(len(rest))):]
		}
	}
}

// HasTag reports whether a walk began with a runtime's tag.
func HasTag(walked []byte, tag uint64) bool {
	for kind, entry := range Entries(walked) {
		return kind == kindBegin && entry.Word(0) == tag
	}
	return false
}
