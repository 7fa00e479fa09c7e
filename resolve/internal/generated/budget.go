package generated

import "sync/atomic"

// Budget limits the memory that all runtimes' names take together. The zero value has no limit.
type Budget struct {
	limit, used atomic.Int64
	users       atomic.Int64 // runtimes with a share of used
}

// SetLimit sets the limit in bytes; 0 is none.
func (b *Budget) SetLimit(limit int) { b.limit.Store(int64(limit)) }

// Used returns the bytes in use.
func (b *Budget) Used() int { return int(b.used.Load()) }

// InUse reports whether any runtime holds memory.
func (b *Budget) InUse() bool { return b.users.Load() > 0 }

// resize changes one runtime's share, or returns false if that runtime must be dropped. Over the limit, that is one
// with more than half of the total; over twice the limit, any that is not below the average.
func (b *Budget) resize(share *int64, size int64) bool {
	before := *share
	total, limit := b.used.Load()+size-before, b.limit.Load()
	aboveAverage := size*b.users.Load() >= total
	if limit > 0 && size > 0 && (total > limit && size > total/2 || total > 2*limit && aboveAverage) {
		return false
	}
	*share = size
	b.used.Add(size - before)
	b.users.Add(min(size, 1) - min(before, 1))
	return true
}
