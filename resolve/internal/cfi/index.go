package cfi

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// An index finds a function's FDE by its start address.
type index struct {
	base    uint64
	entries []entry // by start
}

type entry struct {
	start  int32 // from base
	offset uint32
}

const entryBytes = 8

// add leaves out code that is over 2 GiB from the base, as linkers' tables do.
func (x *index) add(start, offset uint64) {
	if distance := int64(start - x.base); distance == int64(int32(distance)) && offset <= math.MaxUint32 {
		x.entries = append(x.entries, entry{int32(distance), uint32(offset)})
	}
}

func byStart(a, b entry) int { return cmp.Compare(a.start, b.start) }

// candidates yields the FDEs that start last at or before vaddr. There is more
// than one where an empty function shares its address with the next.
func (x *index) candidates(vaddr uint64) iter.Seq[uint64] {
	const maxTies = 16
	return func(yield func(uint64) bool) {
		distance := int64(vaddr - x.base)
		end := sort.Search(len(x.entries), func(i int) bool { return int64(x.entries[i].start) > distance })
		for i := end - 1; i >= max(0, end-maxTies) && x.entries[i].start == x.entries[end-1].start; i-- {
			if !yield(uint64(x.entries[i].offset)) {
				return
			}
		}
	}
}

// scan indexes the section by reading the head of each record, up to the first
// whose length is wrong. An empty record ends .eh_frame, whatever follows it,
// but is only padding in .debug_frame. It reports whether it read the whole section
// and found every FDE's CIE.
func (s *section) scan() (sound bool) {
	var (
		x         index
		c         cie
		cieOffset uint64
		haveCIE   bool
	)
	sound, end := true, uint64(0)
	for rec, ok := s.record(0); ok; rec, ok = s.record(rec.next) {
		end = rec.next
		if !rec.isCIE && !rec.isFDE && !s.debug {
			break
		}
		if !rec.isFDE {
			continue
		}
		if !haveCIE || rec.cieOffset != cieOffset {
			cieOffset = rec.cieOffset
			if c, haveCIE = s.cie(cieOffset); !haveCIE {
				sound = false
				continue
			}
		}
		f, ok := c.fde(rec.body)
		// Linkers leave a discarded function's .debug_frame record at 0 or -1.
		if !ok || f.size == 0 || s.debug && (f.start == 0 || f.start == math.MaxUint64) {
			continue
		}
		if len(x.entries) == 0 {
			x.base = f.start
		}
		x.add(f.start, rec.offset)
	}
	slices.SortFunc(x.entries, byStart)
	s.index = x
	return sound && end == uint64(len(s.data))
}

// A header is .eh_frame_hdr.
type header struct {
	ehFrame      uint64 // its address
	vaddr, count uint64
	encoding     encoding
	table        reader // pairs of a function's address and its FDE's
}

func parseHeader(a *arch.Arch, data []byte, vaddr uint64) (header, bool) {
	r := reader{data: data, vaddr: vaddr, wordSize: uint8(a.WordSize)}
	version, frameEncoding, countEncoding := r.byte(), encoding(r.byte()), encoding(r.byte())
	h := header{vaddr: vaddr, encoding: encoding(r.byte())}
	h.ehFrame = r.pointer(frameEncoding, bases{data: vaddr})
	if countEncoding != encOmit && h.encoding != encOmit {
		h.count = r.number(countEncoding)
	}
	h.table = r.rest()
	return h, version == 1 && !r.bad
}

// index converts the linker's search table, if there is a sound one.
func (h header) index() (index, bool) {
	const smallestPair = 4
	if h.count == 0 || h.count > uint64(len(h.table.data)/smallestPair) {
		return index{}, false
	}
	x := index{base: h.vaddr, entries: make([]entry, 0, h.count)}
	from := bases{data: h.vaddr}
	for range h.count {
		x.add(h.table.pointer(h.encoding, from), h.table.pointer(h.encoding, from)-h.ehFrame)
	}
	return x, !h.table.bad && len(x.entries) > 0 && slices.IsSortedFunc(x.entries, byStart)
}
