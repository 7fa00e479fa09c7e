package images

import (
	"sync/atomic"
	"unique"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Mapped stands for the image of a mapping until that is needed. Most mappings never have a sample, and an Image is several
// times as large. Any goroutine may use it.
type Mapped struct {
	file   unique.Handle[elffile.Identity] // with no offset or time, so that all mappings of a file share it
	offset uint64
	at     jit.Time
	memfd  bool
	cache  *Cache
	image  atomic.Pointer[Image]
}

// Map is Find for later.
func (c *Cache) Map(id elffile.Identity) *Mapped {
	m := &Mapped{offset: id.Offset, at: id.MappedAt, memfd: procmaps.IsMemfd(id.Path), cache: c}
	id.Offset, id.MappedAt = 0, 0
	m.file = unique.Make(id)
	return m
}

// Get returns the same image each time.
func (m *Mapped) Get() *Image {
	if m.image.Load() == nil {
		id := m.file.Value()
		id.Offset, id.MappedAt = m.offset, m.at
		m.image.CompareAndSwap(nil, m.cache.Find(id))
	}
	return m.image.Load()
}

// Path returns the path that the file was mapped under.
func (m *Mapped) Path() string { return m.file.Value().Path }

// MayBeGenerated reports whether only the file's contents can tell if it is a program or a JIT's buffer.
func (m *Mapped) MayBeGenerated() bool { return m.memfd }
