// Package regions indexes generated code by address and time.
//
// A sorted list holds the newest region at each address. Each region remembers the pieces of older ones that it covered, so
// the history of an address is a chain from new to old, and adding a region costs no more than what it covers.
package regions

import (
	"errors"
	"fmt"
	"iter"
	"sort"
	"unsafe"

	"github.com/proffs/proffs/jit/internal/code"
)

// maxNewer bounds the work for a region that is added out of time order: the number of newer pieces that already cover
// it.
const maxNewer = 4096

// errDisorder refuses a region that is too far out of time order.
var errDisorder = errors.New("its records are too far out of time order")

// Region is code that took the addresses [Start, End) at some time in [Earliest, Latest]. Regions are ordered by
// Latest, and then by when they were added.
type Region[T any] struct {
	Start, End       uint64
	Earliest, Latest code.Time
	Value            T
	// Weight is the memory that Value holds outside the region.
	Weight int32

	refs    int32 // its pieces, plus 1 while it is in Index.covering
	history *history[T]
}

// history is what a region covered.
type history[T any] struct {
	pieces    []piece[T] // by address
	forgotten bool
}

// piece is the part [start, end) of a region.
type piece[T any] struct {
	start, end uint64
	region     *Region[T]
}

// Before returns the region that had an address before r, or nil. It returns false if that has been forgotten.
func (r *Region[T]) Before(addr uint64) (*Region[T], bool) {
	if r.history == nil {
		return nil, true
	}
	pieces := r.history.pieces
	if i := firstEndingAfter(pieces, addr); i < len(pieces) && pieces[i].start <= addr {
		return pieces[i].region, true
	}
	return nil, !r.history.forgotten
}

func firstEndingAfter[T any](pieces []piece[T], addr uint64) int {
	return sort.Search(len(pieces), func(i int) bool { return pieces[i].end > addr })
}

// Limits bounds an index.
type Limits struct {
	History int // regions that remember what they covered; the oldest forget first
	Bytes   int // history is forgotten to stay under it, and then Add fails
}

// Index is the regions of one process. Readers may run together, but not during Add.
type Index[T any] struct {
	limits   Limits
	newest   sorted[T]
	covering []*Region[T] // those with a history, oldest first
	bytes    int          // of regions, pieces and histories
	steps    int          // newer pieces that the current Add has passed through, up to maxNewer
}

// New returns an empty index.
func New[T any](limits Limits) *Index[T] {
	return &Index[T]{limits: limits}
}

// Newest returns the last region to take an address, or nil.
func (x *Index[T]) Newest(addr uint64) *Region[T] {
	if p := x.newest.firstEndingAfter(addr); p != nil && p.start <= addr {
		return p.region
	}
	return nil
}

// Visible is a part of a region that nothing has covered.
type Visible[T any] struct {
	Start, End uint64
	Region     *Region[T]
}

// All yields what is there now, by address.
func (x *Index[T]) All() iter.Seq[Visible[T]] {
	return func(yield func(Visible[T]) bool) {
		for p := x.newest.firstEndingAfter(0); p != nil; p = x.newest.firstEndingAfter(p.end) {
			if !yield(Visible[T]{p.start, p.end, p.region}) {
				return
			}
		}
	}
}

// Holds reports whether r is the newest region at all of its addresses.
func (x *Index[T]) Holds(r *Region[T]) bool {
	p := x.newest.firstEndingAfter(r.Start)
	return p != nil && *p == piece[T]{r.Start, r.End, r}
}

// Bytes estimates the memory held.
func (x *Index[T]) Bytes() int {
	return x.bytes + x.newest.bytes()
}

// Add takes a region with Start < End, and reports whether any of its addresses has had another. After an error the
// index can no longer be trusted.
func (x *Index[T]) Add(r *Region[T]) (reused bool, err error) {
	var old []piece[T]
	for p := x.newest.firstEndingAfter(r.Start); p != nil && p.start < r.End; p = x.newest.firstEndingAfter(r.Start) {
		old = append(old, *p)
		x.newest.remove(p.start)
	}
	x.steps = 0
	var room [4]piece[T]
	for _, p := range x.merge(room[:0], piece[T]{r.Start, r.End, r}, old) {
		x.newest.insert(p)
	}
	if x.steps > maxNewer {
		return true, errDisorder
	}
	for len(x.covering) > x.limits.History || len(x.covering) > 0 && x.Bytes() > x.limits.Bytes {
		x.forgetOldest()
	}
	if x.Bytes() > x.limits.Bytes {
		return len(old) > 0, fmt.Errorf("its names need more than the limit of %d MiB", x.limits.Bytes>>20)
	}
	return len(old) > 0, nil
}

// merge appends to out the pieces that replace those in old, which all overlap the added one. The added piece covers
// those of them that are older, and goes into the history of those that are newer.
func (x *Index[T]) merge(out []piece[T], added piece[T], old []piece[T]) []piece[T] {
	r, next := added.region, added.start
	for _, p := range old {
		shared := piece[T]{max(p.start, added.start), min(p.end, added.end), p.region}
		if p.region.Latest > r.Latest {
			out = x.keep(out, piece[T]{next, shared.start, r})
			out = x.keep(out, p)
			next = shared.end
			x.addToHistory(p.region, piece[T]{shared.start, shared.end, r})
		} else {
			out = x.keep(out, piece[T]{p.start, shared.start, p.region})
			h := x.historyOf(r)
			h.pieces = x.keep(h.pieces, shared)
			if p.end > added.end {
				out = x.keep(out, piece[T]{next, added.end, r})
				out = x.keep(out, piece[T]{added.end, p.end, p.region})
				next = added.end
			}
		}
		x.unref(p.region)
	}
	return x.keep(out, piece[T]{next, added.end, r})
}

func (x *Index[T]) addToHistory(newer *Region[T], added piece[T]) {
	h := x.historyOf(newer)
	if x.steps += 1 + len(h.pieces)/64; x.steps > maxNewer || h.forgotten {
		return
	}
	first := firstEndingAfter(h.pieces, added.start)
	last := first
	for last < len(h.pieces) && h.pieces[last].start < added.end {
		last++
	}
	h.pieces = append(x.merge(h.pieces[:first:first], added, h.pieces[first:last]), h.pieces[last:]...)
}

// keep appends a piece unless it is empty.
func (x *Index[T]) keep(pieces []piece[T], p piece[T]) []piece[T] {
	if p.start >= p.end {
		return pieces
	}
	x.ref(p.region)
	return append(pieces, p)
}

func (x *Index[T]) historyOf(r *Region[T]) *history[T] {
	if r.history == nil {
		r.history = &history[T]{}
		x.covering = append(x.covering, r)
		x.ref(r)
	}
	return r.history
}

func (x *Index[T]) forgetOldest() {
	r := x.covering[0]
	x.covering[0], x.covering = nil, x.covering[1:]
	for _, p := range r.history.pieces {
		x.unref(p.region)
	}
	*r.history = history[T]{forgotten: true}
	x.unref(r)
}

// refBytes is about what a piece or a history costs.
const refBytes = 40

func (x *Index[T]) ref(r *Region[T]) {
	x.bytes += refBytes
	if r.refs++; r.refs == 1 {
		x.bytes += int(unsafe.Sizeof(*r)) + int(r.Weight)
	}
}

func (x *Index[T]) unref(r *Region[T]) {
	x.bytes -= refBytes
	if r.refs--; r.refs == 0 {
		x.bytes -= int(unsafe.Sizeof(*r)) + int(r.Weight)
	}
}
