package sites

import (
	"iter"

	"github.com/proffs/proffs/internal/flatmap"
)

// Table holds an image's sites by file offset. The zero value is empty.
type Table struct {
	sites flatmap.Map[offsetKey, *Site]
}

// offsetKey is the complement of an offset, since 0 cannot be a key.
type offsetKey uint64

func (k offsetKey) Hash() uint64 { return uint64(k) }

// Len returns the number of sites.
func (t *Table) Len() int { return t.sites.Len() }

// Get returns the site at an offset, or nil.
func (t *Table) Get(offset uint64) *Site {
	if site := t.sites.Get(^offsetKey(offset)); site != nil {
		return *site
	}
	return nil
}

// Put sets the site at an offset. It may be called during All, if the offset has a site already.
func (t *Table) Put(offset uint64, site *Site) { t.sites.Add(^offsetKey(offset), site) }

// All yields each offset and its site.
func (t *Table) All() iter.Seq2[uint64, *Site] {
	return func(yield func(uint64, *Site) bool) {
		for key, site := range t.sites.All() {
			if !yield(uint64(^key), site) {
				return
			}
		}
	}
}
