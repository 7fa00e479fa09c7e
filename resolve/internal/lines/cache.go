package lines

import (
	"io"
	"sync"
	"time"
)

const (
	cacheBytes = 24 << 20
	cacheTTL   = 30 * time.Second
	altSuffix  = " alt"
)

// Cache keeps the decompressed bytes of small sections for a short while. A running program keeps yielding new addresses
// to look up, and decompression is most of a lookup's cost. The zero value is ready for concurrent use.
type Cache struct {
	mu          sync.Mutex
	sections    map[cacheKey]*cachedSection
	bytes       int
	unavailable int // the part of cacheBytes that the memory limit takes away
}

type cacheKey struct{ version, name string }

// cachedSection is the decompressed prefix of a section, as long as any lookup has needed.
type cachedSection struct {
	size int
	used time.Time // guarded by the cache's lock

	mu     sync.Mutex
	data   []byte    // its bytes never change
	stream *inflater // yields what follows data; nil at first, at the end and after a failure
}

// section returns nil if one of that size does not fit. A full cache evicts nothing: files are read round-robin,
// so LRU eviction would never hit.
func (c *Cache) section(key cacheKey, size uint64) *cachedSection {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.sections[key]
	if cached == nil {
		if size > uint64(max(min(cacheBytes/2, cacheBytes-c.unavailable-c.bytes), 0)) {
			return nil
		}
		if c.sections == nil {
			c.sections = map[cacheKey]*cachedSection{}
		}
		cached = &cachedSection{size: int(size)}
		c.sections[key] = cached
		c.bytes += cached.size
	}
	if uint64(cached.size) != size { // the file has been rewritten under the same version
		return nil
	}
	cached.used = time.Now()
	return cached
}

// upTo returns at least the first end bytes, inflating those that are new from p.
func (c *cachedSection) upTo(end int, p *compressedSection) (data []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if end <= len(c.data) {
		return c.data, nil
	}
	if c.stream == nil {
		if c.stream, err = p.open(); err != nil {
			c.stream = nil
			return nil, err
		}
		c.data = make([]byte, 0, c.size)
	}
	c.stream.input.file = p.file
	n, err := io.ReadFull(c.stream, c.data[len(c.data):end])
	if c.data = c.data[:len(c.data)+n]; err != nil || end == c.size {
		c.stream = nil
	}
	return c.data, err
}

// Expire sets the cache's size limit, drops the sections over that or unused for cacheTTL, and returns the bytes still held.
func (c *Cache) Expire(now time.Time, limit int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unavailable = max(cacheBytes-limit, 0)
	for key, cached := range c.sections {
		if now.Sub(cached.used) > cacheTTL || c.bytes > limit {
			delete(c.sections, key)
			c.bytes -= cached.size
		}
	}
	return c.bytes
}
