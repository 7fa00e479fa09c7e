// Package textcopy names code that a program has copied from its file into anonymous memory at the same address, as
// tools for huge pages do. It does so only once it has compared the bytes.
package textcopy

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/space"
)

// Finder compares copies with their files, for all processes.
type Finder struct {
	images *images.Cache
	off    *atomic.Bool // no process's memory may be read
	seed   maphash.Seed
}

// NewFinder returns a Finder that reads no memory while off is set.
func NewFinder(cache *images.Cache, off *atomic.Bool) *Finder {
	return &Finder{cache, off, maphash.MakeSeed()}
}

// Original returns what the mapper's address, which lies in anon, is a copy of, or nil. If it would have to wait and
// the mode is NoWait, it is not ready.
func (f *Finder) Original(in space.Space, anon *space.Mapping, m *elffile.Mapper, mode images.WaitMode) (of *space.Original, ready bool) {
	c := anon.Copy
	c.Lock()
	of, unread := c.Of, !c.Compared && c.ReplacedIn != m.PID
	c.Unlock()
	if unread && !f.off.Load() {
		if mode != images.Wait {
			return nil, mode == images.BestEffort
		}
		if found, err := f.find(in, anon, *m); err == nil { // else a later sample, perhaps a fork's, tries again
			c.Lock()
			c.Compared, c.Of, of = true, found, found
			c.Unlock()
		}
	}
	switch {
	case of == nil || m.Address < of.Start || m.Address >= of.End:
		return nil, true
	case of.Pages != nil:
		return f.ifUnwritten(c, of, m, mode)
	}
	return of, true
}

// ifUnwritten is Original for memory that can be written. The page must be seen to match after the sample.
func (f *Finder) ifUnwritten(c *space.Copy, of *space.Original, m *elffile.Mapper, mode images.WaitMode) (_ *space.Original, ready bool) {
	page := &of.Pages[m.Address/pageBytes-of.Start/pageBytes]
	c.Lock()
	differs, stale := page.Differs, page.ComparedAt < m.RanAt
	c.Unlock()
	switch {
	case differs:
		return nil, true
	case !stale:
		return of, true
	case f.off.Load(), mode == images.BestEffort:
		return nil, true
	case mode == images.NoWait:
		return nil, false
	}
	start := m.Address &^ (pageBytes - 1)
	start, end := max(start, of.Start), min(start+pageBytes, of.End)
	now, memory := jit.Now(), make([]byte, end-start)
	if readMemory(m.PID, start, memory) != nil {
		return of, true // it has just exited, and the page matched when it was last seen
	}
	c.Lock()
	defer c.Unlock()
	if page.ComparedAt, page.Differs = now, page.Differs || maphash.Bytes(f.seed, memory) != page.Hash; page.Differs {
		return nil, true
	}
	return of, true
}
