// Package lru chooses what to evict from caches whose entries note when they were last used.
package lru

import (
	"cmp"
	"math"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
)

// Census is the entries of one or more caches. The zero value has none.
type Census struct{ entries []entry }

type entry struct {
	usedAt code.Time
	bytes  int
}

// Add notes an entry.
func (c *Census) Add(usedAt code.Time, bytes int) {
	c.entries = append(c.entries, entry{usedAt, bytes})
}

// Cutoff returns the earliest time such that the entries used after it take at most limit bytes. The latest are always
// after it, or they would be read again at once.
func (c *Census) Cutoff(limit int) code.Time {
	slices.SortFunc(c.entries, func(a, b entry) int { return cmp.Compare(b.usedAt, a.usedAt) })
	for _, e := range c.entries {
		if limit -= e.bytes; limit < 0 {
			return min(e.usedAt, c.entries[0].usedAt-1)
		}
	}
	return math.MinInt64
}
