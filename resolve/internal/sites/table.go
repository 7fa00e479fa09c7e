package sites

import (
	"iter"
	"math/bits"
)

// Table holds an image's sites by file offset. Every frame of every sample is looked up here, with cold CPU caches,
// so it is an open-addressed hash table: a lookup misses the cache once, where a Go map's misses it three times.
// The zero value is empty.
type Table struct {
	slots []slot // a power of two of them, at most three quarters in use
	count int
}

type slot struct {
	offset uint64
	site   *Site // nil in a free slot
}

// slot returns the slot that has the offset, or else the free one where it belongs.
func (t *Table) slot(offset uint64) *slot {
	const golden = 0x9e3779b97f4a7c15
	mask := uint64(len(t.slots) - 1)
	high, low := bits.Mul64(offset^golden, golden)
	for i, step := high^low, uint64(1); ; i, step = i+step, step+1 {
		if s := &t.slots[i&mask]; s.site == nil || s.offset == offset {
			return s
		}
	}
}

// Len returns the number of sites.
func (t *Table) Len() int { return t.count }

// Get returns the site at an offset, or nil.
func (t *Table) Get(offset uint64) *Site {
	if t.count == 0 {
		return nil
	}
	return t.slot(offset).site
}

// Put sets the site at an offset. It may be called during All, if the offset has a site already.
func (t *Table) Put(offset uint64, site *Site) {
	if t.Get(offset) == nil {
		if t.count++; 4*t.count > 3*len(t.slots) {
			t.grow()
		}
	}
	*t.slot(offset) = slot{offset, site}
}

func (t *Table) grow() {
	old := *t
	t.slots = make([]slot, max(8, 2*len(old.slots)))
	for offset, site := range old.All() {
		*t.slot(offset) = slot{offset, site}
	}
}

// All yields each offset and its site.
func (t *Table) All() iter.Seq2[uint64, *Site] {
	return func(yield func(uint64, *Site) bool) {
		for _, s := range t.slots {
			if s.site != nil && !yield(s.offset, s.site) {
				return
			}
		}
	}
}
