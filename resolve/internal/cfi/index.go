package cfi

import (
	"bufio"
	"cmp"
	"debug/elf"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/spill"
)

// An index finds a function's FDE by its start address.
type index struct {
	base    uint64
	entries spill.Index[entry]
}

type entry struct {
	start  int32 // from base
	offset uint32
}

func keyOf(e *entry) uint64 { return uint64(int64(e.start) - math.MinInt32) }

// entry leaves out code that is over 2 GiB from the base, as linkers' tables do.
func (x *index) entry(start, offset uint64) (entry, bool) {
	distance := int64(start - x.base)
	return entry{int32(distance), uint32(offset)}, distance == int64(int32(distance)) && offset <= math.MaxUint32
}

func byStart(a, b entry) int { return cmp.Compare(a.start, b.start) }

// candidates yields the FDEs that start last at or before vaddr. There is more
// than one where an empty function shares its address with the next.
func (x *index) candidates(vaddr uint64) iter.Seq[uint64] {
	const maxTies = 16
	return func(yield func(uint64) bool) {
		distance := int64(vaddr - x.base)
		if distance < math.MinInt32 {
			return
		}
		last, end := x.entries.Last(uint64(min(distance, math.MaxInt32) - math.MinInt32))
		if end < 0 || !yield(uint64(last.offset)) {
			return
		}
		for _, e := range slices.Backward(x.entries.Slice(max(0, end+1-maxTies), end)) {
			if e.start != last.start || !yield(uint64(e.offset)) {
				return
			}
		}
	}
}

// scan indexes the section by reading the head of each record, up to the first
// whose length is wrong. An empty record ends .eh_frame, whatever follows it,
// but is only padding in .debug_frame. It reports whether it read the whole section
// and found every FDE's CIE.
func (s *section) scan(set *spill.Set) (sound bool) {
	var (
		x         index
		c         cie
		cieOffset uint64
		haveCIE   bool
	)
	const usualRecordBytes = 32
	entries, data := spill.NewSorter(set, s.data.Len()/usualRecordBytes, byStart), s.data.Window()
	sound, end := true, uint64(0)
	for rec, ok := s.record(&data, 0); ok; rec, ok = s.record(&data, rec.next) {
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
		if entries.Len() == 0 {
			x.base = f.start
		}
		if e, ok := x.entry(f.start, rec.offset); ok {
			entries.Add(e)
		}
	}
	sorted := spill.NewIndexBuilder(set, entries.Len(), keyOf)
	for e := range entries.Sorted() {
		sorted.Append(e)
	}
	x.entries = sorted.Finish()
	s.index = x
	return sound && end == uint64(s.data.Len())
}

// A header is the start of .eh_frame_hdr. A table follows, of pairs of a function's address and its FDE's.
type header struct {
	segment  *elf.Prog
	wordSize uint8
	ehFrame  uint64 // its address
	tableAt  uint64 // in the segment
	count    uint64
	encoding encoding
}

// longestPair is the most that two pointers take, and so bounds the header's own fields too.
const longestPair = 2 * 16

func readHeader(a *arch.Arch, p *elf.Prog) (header, bool) {
	data := make([]byte, longestPair)
	n, _ := p.ReadAt(data, 0) // the reader fails if they are too few
	r := reader{data: data[:n], vaddr: p.Vaddr, wordSize: uint8(a.WordSize)}
	version, frameEncoding, countEncoding := r.byte(), encoding(r.byte()), encoding(r.byte())
	h := header{segment: p, wordSize: r.wordSize, encoding: encoding(r.byte())}
	h.ehFrame = r.pointer(frameEncoding, bases{data: p.Vaddr})
	if countEncoding != encOmit && h.encoding != encOmit {
		h.count = r.number(countEncoding)
	}
	h.tableAt = uint64(r.pos)
	return h, version == 1 && !r.bad && p.Filesz <= maxSectionBytes
}

// index converts the linker's search table, if there is a sound one.
func (h header) index(set *spill.Set) (index, bool) {
	const smallestPair, batchBytes = 4, 32 << 10
	size := h.segment.Filesz - h.tableAt
	if n, _ := h.segment.ReadAt(make([]byte, 1), int64(h.segment.Filesz-1)); n == 0 || h.count == 0 || h.count > size/smallestPair {
		return index{}, false
	}
	x, from := index{base: h.segment.Vaddr}, bases{data: h.segment.Vaddr}
	entries, previous := spill.NewIndexBuilder(set, int(h.count), keyOf), int32(math.MinInt32)
	table := bufio.NewReaderSize(io.NewSectionReader(h.segment, int64(h.tableAt), int64(size)), int(min(size, batchBytes)))
	r := reader{vaddr: x.base + h.tableAt, wordSize: h.wordSize}
	for range h.count {
		if len(r.data)-r.pos < longestPair {
			_, _ = table.Discard(r.pos) // if the bytes run out, r fails
			r.data, _ = table.Peek(table.Size())
			r.vaddr, r.pos = r.vaddr+uint64(r.pos), 0
		}
		e, ok := x.entry(r.pointer(h.encoding, from), r.pointer(h.encoding, from)-h.ehFrame)
		if r.bad || ok && e.start < previous {
			return index{}, false
		}
		if ok {
			entries.Append(e)
			previous = e.start
		}
	}
	x.entries = entries.Finish()
	return x, x.entries.Len() > 0
}
