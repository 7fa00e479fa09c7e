package generated

import (
	"slices"
	"sync"
	"sync/atomic"
)

// minAllowance is what each runtime may cache, however many there are.
const minAllowance = 64 << 10

// Budget limits the memory that all runtimes' names take together. When they take more, those with the largest caches
// trim them to one size, which is the allowance. The zero value has no limit.
type Budget struct {
	used atomic.Int64

	mu           sync.Mutex // guards the rest, and the accounts
	limit, share int
	pinned       int
	accounts     map[*account]struct{}
}

// account is one runtime's part of a Budget.
type account struct {
	usage
	wake func() // has the runtime's worker end a batch soon; it does not block
}

// usage is in bytes. What is cached can be read again, and what is pinned cannot.
type usage struct{ cached, pinned int }

// SetLimit sets the limit in bytes; 0 is none. It wakes the runtimes that must trim, since they may have no samples.
func (b *Budget) SetLimit(limit int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit = limit
	if allowance, over := b.allowance(); over {
		for a := range b.accounts {
			if a.cached > allowance {
				a.wake()
			}
		}
	}
}

// SetShare says what the limit is when memory is not short. No runtime is dropped while what is pinned fits in that.
func (b *Budget) SetShare(share int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.share = share
}

// equalShare is what each runtime could have when memory is not short.
func (b *Budget) equalShare() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(b.limit, b.share) / max(len(b.accounts), 1)
}

// Used returns the bytes in use.
func (b *Budget) Used() int { return int(b.used.Load()) }

// InUse reports whether any runtime holds memory.
func (b *Budget) InUse() bool { return b.Used() > 0 }

// charge records what a runtime holds, and returns how much of its cache it may keep. If what is pinned does not fit, and
// the runtime has at least the average of that, it must be dropped.
func (b *Budget) charge(a *account, now usage) (keep int, fits bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pinned += now.pinned - a.pinned
	b.used.Add(int64(now.cached + now.pinned - a.cached - a.pinned))
	if a.usage = now; now == (usage{}) {
		delete(b.accounts, a)
		return 0, true
	}
	if b.accounts == nil {
		b.accounts = map[*account]struct{}{}
	}
	b.accounts[a] = struct{}{}
	allowance, over := b.allowance()
	if !over {
		return now.cached, true
	}
	return min(now.cached, allowance), b.pinned <= max(b.limit, b.share) || now.pinned*b.pinners() < b.pinned
}

func (b *Budget) pinners() (count int) {
	for a := range b.accounts {
		count += min(a.pinned, 1)
	}
	return count
}

// allowance returns the size to which the larger caches must be cut, if the total is over the limit.
func (b *Budget) allowance() (bytes int, over bool) {
	if b.limit == 0 || b.Used() <= b.limit {
		return 0, false
	}
	sizes := make([]int, 0, len(b.accounts))
	for a := range b.accounts {
		sizes = append(sizes, a.cached)
	}
	slices.Sort(sizes)
	room := max(b.limit-b.pinned, b.limit/8) // without any cache, code that is often freed would have no names
	for len(sizes) > 1 && sizes[0]*len(sizes) <= room {
		room, sizes = room-sizes[0], sizes[1:]
	}
	return max(room/len(sizes), minAllowance), true
}
