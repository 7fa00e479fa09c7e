package images

import (
	"sync/atomic"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Mapped stands for the image of a mapping until that is needed. Most mappings never have a sample, and an Image is several
// times as large. Any goroutine may use it.
type Mapped struct {
	*mappedFile
	offset uint64
	at     jit.Time
	image  atomic.Pointer[Image]
}

// mappedFile is what the mappings of one file have in common. Those that come one after another share it.
type mappedFile struct {
	id    elffile.Identity // with no offset or time
	memfd bool
	cache *Cache
}

// Map is Find for later.
func (c *Cache) Map(id elffile.Identity) *Mapped {
	m := &Mapped{mappedFile: c.lastMapped.Load(), offset: id.Offset, at: id.MappedAt}
	if id.Offset, id.MappedAt = 0, 0; m.mappedFile == nil || m.id != id {
		m.mappedFile = &mappedFile{id, procmaps.IsMemfd(id.Path), c}
		c.lastMapped.Store(m.mappedFile)
	}
	return m
}

// Get returns the same image each time.
func (m *Mapped) Get() *Image {
	if m.image.Load() == nil {
		id := m.id
		id.Offset, id.MappedAt = m.offset, m.at
		m.image.CompareAndSwap(nil, m.cache.Find(id))
	}
	return m.image.Load()
}

// Path returns the path that the file was mapped under.
func (m *Mapped) Path() string { return m.id.Path }

// MayBeGenerated reports whether only the file's contents can tell if it is a program or a JIT's buffer.
func (m *Mapped) MayBeGenerated() bool { return m.memfd }
