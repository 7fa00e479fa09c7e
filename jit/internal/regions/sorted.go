package regions

import (
	"math/bits"
	"slices"
	"unsafe"
)

const (
	runLength = 128 // the most pieces in a run
	window    = 12  // pieces examined around a guess
)

// sorted holds disjoint pieces in address order, as a list of short runs.
//
// Among a million pieces, a lookup's cost is its cache misses. The list of runs is small enough to stay in the CPU's
// cache. Within a run, the position is interpolated from the address and the pieces around it are compared without
// branches, so that their loads overlap. That is one stall, where a tree or a binary search has several in a row.
type sorted[T any] struct {
	ends []uint64 // the last end in each run
	runs []run[T]
}

type run[T any] struct {
	start  uint64     // that of the first piece
	pieces []piece[T] // never empty
}

// atOrBefore is 1 if end <= addr and otherwise 0, with no branch to mispredict.
func atOrBefore(end, addr uint64) int {
	_, borrow := bits.Sub64(addr, end, 0)
	return 1 - int(borrow)
}

// locate finds the first piece that ends after addr. If there is none, r is len(s.runs).
func (s *sorted[T]) locate(addr uint64) (r, i int) {
	ends := s.ends
	if len(ends) == 0 || ends[len(ends)-1] <= addr {
		return len(ends), 0
	}
	for n := len(ends); n > 1; n -= n / 2 {
		r += n / 2 & -atOrBefore(ends[r+n/2-1], addr)
	}
	start, pieces := s.runs[r].start, s.runs[r].pieces
	if addr >= start && len(pieces) >= window {
		guess := int(float64(addr-start) / float64(ends[r]-start) * float64(len(pieces)))
		first, before := min(max(guess-window/2, 0), len(pieces)-window), 0
		for j := range (*[window]piece[T])(pieces[first:]) {
			before += atOrBefore(pieces[first+j].end, addr)
		}
		if (before > 0 || first == 0) && before < window {
			return r, first + before
		}
	}
	return r, firstEndingAfter(pieces, addr)
}

// firstEndingAfter returns nil if there is no such piece. The result is good until the next change.
func (s *sorted[T]) firstEndingAfter(addr uint64) *piece[T] {
	if r, i := s.locate(addr); r < len(s.runs) {
		return &s.runs[r].pieces[i]
	}
	return nil
}

// insert adds a piece that overlaps no other.
func (s *sorted[T]) insert(p piece[T]) {
	if len(s.runs) == 0 {
		s.insertRun(0, []piece[T]{p})
		return
	}
	r, i := s.locate(p.start)
	if r == len(s.runs) {
		r, i = r-1, len(s.runs[r-1].pieces)
	}
	pieces := slices.Insert(s.runs[r].pieces, i, p)
	if len(pieces) == runLength {
		// Runtimes mostly hand out addresses in one direction. A split near the end that grows leaves full runs behind.
		kept := runLength / 2
		if i == 0 || i == runLength-1 {
			kept = min(max(i, window), runLength-window)
		}
		s.insertRun(r+1, append(make([]piece[T], 0, runLength), pieces[kept:]...))
		pieces = slices.Delete(pieces, kept, runLength)
	}
	s.setRun(r, pieces)
}

// remove deletes the piece that has an address.
func (s *sorted[T]) remove(addr uint64) {
	r, i := s.locate(addr)
	switch pieces := slices.Delete(s.runs[r].pieces, i, i+1); {
	case len(pieces) == 0:
		s.runs, s.ends = slices.Delete(s.runs, r, r+1), slices.Delete(s.ends, r, r+1)
	case len(pieces) < cap(pieces)/16:
		s.setRun(r, slices.Clone(pieces))
	default:
		s.setRun(r, pieces)
	}
}

func (s *sorted[T]) insertRun(r int, pieces []piece[T]) {
	s.runs, s.ends = slices.Insert(s.runs, r, run[T]{}), slices.Insert(s.ends, r, 0)
	s.setRun(r, pieces)
}

func (s *sorted[T]) setRun(r int, pieces []piece[T]) {
	s.runs[r], s.ends[r] = run[T]{pieces[0].start, pieces}, pieces[len(pieces)-1].end
}

// bytes is the memory held besides the pieces.
func (s *sorted[T]) bytes() int {
	return cap(s.runs)*int(unsafe.Sizeof(run[T]{})) + cap(s.ends)*8
}
