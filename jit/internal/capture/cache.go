package capture

import (
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

// generationBytes is half of what one process's descriptions may take.
const generationBytes = 4 << 20

// walkTime is longer than any from the start of a walk to the time that its sample is given.
const walkTime = code.Time(20 * time.Millisecond)

// Cache holds what a walker has described, and tells it which ids it need not describe again. Only Bytes may be called
// from any goroutine.
type Cache[T any] struct {
	base *Base
	// Once recent is full it becomes older, and the walker describes everything anew. Samples that were taken before
	// then still find their ids in older.
	recent, older           map[uint64]*T
	recentBytes, olderBytes atomic.Int64
	olderUntil              code.Time // no later sample needs older
}

// NewCache returns an empty one.
func NewCache[T any](base *Base) *Cache[T] { return &Cache[T]{base: base, recent: map[uint64]*T{}} }

// Get returns nil for an id that has not been described.
func (c *Cache[T]) Get(id uint64) *T {
	if value := c.recent[id]; value != nil {
		return value
	}
	return c.older[id]
}

// Put keeps a description that takes about so many bytes. If it is not complete, the walker goes on describing the id.
// Call it for each description that comes, with the same value if the id is known.
func (c *Cache[T]) Put(id uint64, value *T, bytes int, complete bool) {
	if c.recent[id] != value {
		c.Grow(bytes)
		c.recent[id] = value
	}
	if complete && c.base.attachment != nil {
		c.base.attachment.Remember(id)
	}
}

// Grow accounts for memory that a description has taken on.
func (c *Cache[T]) Grow(bytes int) {
	if c.recentBytes.Add(int64(bytes)) > generationBytes {
		c.rotate()
	}
}

func (c *Cache[T]) rotate() {
	c.older, c.recent = c.recent, map[uint64]*T{}
	c.olderBytes.Store(c.recentBytes.Swap(0))
	if c.base.attachment != nil {
		c.base.attachment.Forget()
	}
	c.olderUntil = code.Now() + walkTime
}

// Trim is for code.Trimmer. It takes two calls to forget what is recent: between them the walker describes again what
// is still in use, which so keeps its names.
func (c *Cache[T]) Trim(limit int, named code.Time) {
	if c.Bytes() <= limit || c.older != nil && named < c.olderUntil {
		return
	}
	c.older = nil
	if c.olderBytes.Store(0); c.Bytes() > limit/2 {
		c.rotate()
	}
}

// Bytes estimates the memory held.
func (c *Cache[T]) Bytes() int { return int(c.recentBytes.Load() + c.olderBytes.Load()) }

// Clear drops all descriptions, for a source that is closed.
func (c *Cache[T]) Clear() {
	c.older, c.recent = nil, map[uint64]*T{}
	c.olderBytes.Store(0)
	c.recentBytes.Store(0)
}
