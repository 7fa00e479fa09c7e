package lines

import (
	"debug/elf"
	"io"
	"sync"
	"time"
)

const (
	cacheBytes = 24 << 20
	cacheLife  = 30 * time.Second
)

// Cache keeps small compressed sections inflated for a short while. A running program is sampled at new addresses
// between any two reads, and inflating is most of what a lookup costs. The zero value is ready for concurrent use.
type Cache struct {
	mu       sync.Mutex
	sections map[cacheKey]*cachedSection
	bytes    int
	withheld int // of cacheBytes, for want of memory
}

type cacheKey struct{ version, name string }

type cachedSection struct {
	size    int
	inflate func() ([]byte, error)
	used    time.Time
}

// inflated returns nil if the section does not fit, or is damaged. A full cache drops nothing to make room, as
// files that are read in turn would only push each other out.
func (c *Cache) inflated(version string, s *elf.Section) []byte {
	c.mu.Lock()
	key := cacheKey{version, s.Name}
	cached := c.sections[key]
	if cached == nil {
		if s.Size > uint64(max(min(cacheBytes/2, cacheBytes-c.withheld-c.bytes), 0)) {
			c.mu.Unlock()
			return nil
		}
		// The first caller's file is open until its own call returns, and so for as long as this runs.
		cached = &cachedSection{size: int(s.Size), inflate: sync.OnceValues(func() ([]byte, error) {
			data := make([]byte, s.Size)
			_, err := io.ReadFull(s.Open(), data)
			return data, err
		})}
		if c.sections == nil {
			c.sections = map[cacheKey]*cachedSection{}
		}
		c.sections[key] = cached
		c.bytes += cached.size
	}
	cached.used = time.Now()
	c.mu.Unlock()
	data, err := cached.inflate()
	if err != nil {
		return nil
	}
	return data
}

// Expire drops what has not been used lately, sets the most that may be held from now on, and returns the bytes that
// remain.
func (c *Cache) Expire(now time.Time, limit int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withheld = max(cacheBytes-limit, 0)
	for key, cached := range c.sections {
		if now.Sub(cached.used) > cacheLife {
			delete(c.sections, key)
			c.bytes -= cached.size
		}
	}
	return c.bytes
}
