package store

import (
	"slices"
	"unsafe"
)

const pageLen = 256

// Table is a growing array in pages. Growth copies nothing, and a shared copy costs one pointer a page, because
// either side copies a shared page before writing to it.
type Table[ID ~uint32, T any] struct {
	pages []*[pageLen]T
	owned []bool // the pages that no other table has; may be shorter than pages
	len   int
}

// Len returns the number of entries.
func (t *Table[ID, T]) Len() int { return t.len }

// At returns an entry, which must not be changed.
func (t *Table[ID, T]) At(id ID) *T { return &t.pages[id/pageLen][id%pageLen] }

// All yields the entries in order.
func (t *Table[ID, T]) All(yield func(*T) bool) {
	for id := range ID(t.len) {
		if !yield(t.At(id)) {
			return
		}
	}
}

// Append adds an entry and returns its id.
func (t *Table[ID, T]) Append(entry T) ID {
	id := ID(t.len)
	if t.len == len(t.pages)*pageLen {
		t.pages = append(t.pages, new([pageLen]T))
		t.own(len(t.pages) - 1)
	}
	t.len++
	*t.edit(id) = entry
	return id
}

// Bytes returns the memory held.
func (t *Table[ID, T]) Bytes() int {
	var page [pageLen]T
	return len(t.pages)*int(unsafe.Sizeof(page)) + cap(t.pages)*8 + cap(t.owned)
}

func (t *Table[ID, T]) edit(id ID) *T {
	if page := int(id / pageLen); page >= len(t.owned) || !t.owned[page] {
		private := new([pageLen]T)
		*private = *t.pages[page]
		t.pages[page] = private
		t.own(page)
	}
	return t.At(id)
}

func (t *Table[ID, T]) own(page int) {
	for len(t.owned) <= page {
		t.owned = append(t.owned, false)
	}
	t.owned[page] = true
}

// share returns a copy-on-write copy.
func (t *Table[ID, T]) share() Table[ID, T] {
	clear(t.owned)
	return t.fork()
}

// fork is share for a table that will never be written to again.
func (t *Table[ID, T]) fork() Table[ID, T] {
	return Table[ID, T]{pages: slices.Clone(t.pages), len: t.len}
}

const textBlockBytes = 8 << 10

// Texts is a table of strings, packed into blocks whose bytes never change.
type Texts struct {
	spans      Table[TextID, textSpan]
	blocks     [][]byte
	blockBytes int
}

type textSpan struct{ block, start, len uint32 }

// Len returns the number of strings.
func (t *Texts) Len() int { return t.spans.Len() }

// At returns a string without copying it.
func (t *Texts) At(id TextID) string {
	span := t.spans.At(id)
	if span.len == 0 {
		return ""
	}
	return unsafe.String(&t.blocks[span.block][span.start], span.len)
}

// Append adds a copy of text and returns its id.
func (t *Texts) Append(text string) TextID {
	last := len(t.blocks) - 1
	if last < 0 || cap(t.blocks[last])-len(t.blocks[last]) < len(text) {
		size := max(textBlockBytes, len(text))
		t.blocks = append(t.blocks, make([]byte, 0, size))
		t.blockBytes += size
		last++
	}
	start := len(t.blocks[last])
	t.blocks[last] = append(t.blocks[last], text...)
	return t.spans.Append(textSpan{uint32(last), uint32(start), uint32(len(text))})
}

// Bytes returns the memory held.
func (t *Texts) Bytes() int { return t.spans.Bytes() + t.blockBytes + cap(t.blocks)*24 }

func (t *Texts) share() Texts {
	blocks := slices.Clone(t.blocks)
	if last := len(blocks) - 1; last >= 0 {
		blocks[last] = slices.Clip(blocks[last]) // the free end of the block stays with t
	}
	return Texts{t.spans.share(), blocks, t.blockBytes}
}
