package images

import (
	"sync/atomic"

	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/procmaps"
)

// Mapped stands for the image of a mapping until that is needed. Most mappings never have a sample, and an Image is several
// times as large. Any goroutine may use it.
type Mapped struct {
	id    elffile.Identity
	memfd bool
	cache *Cache
	image atomic.Pointer[Image]
}

// Map is Find for later.
func (c *Cache) Map(id elffile.Identity) *Mapped {
	return &Mapped{id: id, memfd: procmaps.IsMemfd(id.Path), cache: c}
}

// Get returns the same image each time.
func (m *Mapped) Get() *Image {
	if m.image.Load() == nil {
		m.image.CompareAndSwap(nil, m.cache.Find(m.id))
	}
	return m.image.Load()
}

// Path returns the path that the file was mapped under.
func (m *Mapped) Path() string { return m.id.Path }

// MayBeGenerated reports whether only the file's contents can tell if it is a program or a JIT's buffer.
func (m *Mapped) MayBeGenerated() bool { return m.memfd }
