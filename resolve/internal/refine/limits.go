package refine

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// limiter lets only a few jobs run at once. A job that outlasts the timeout may be hung, and no longer counts.
type limiter struct {
	slots   chan struct{}
	timeout time.Duration
}

func newLimiter(atOnce int, timeout time.Duration) limiter {
	return limiter{make(chan struct{}, atOnce), timeout}
}

// acquire waits for a slot. It is safe to call release twice.
func (l limiter) acquire() (release func()) {
	l.slots <- struct{}{}
	free := sync.OnceFunc(func() { <-l.slots })
	timer := time.AfterFunc(l.timeout, free)
	return func() {
		timer.Stop()
		free()
	}
}

const (
	backgroundShare = 2000 // a cpuBucket fills at one part in this many of one CPU
	backgroundBurst = 2 * time.Second
)

// cpuBucket is a token bucket of CPU time, which holds up to backgroundBurst. Its balance may go below zero, since a
// job's cost is known only afterwards. The zero value is full.
type cpuBucket struct {
	mu     sync.Mutex // guards zeroAt
	zeroAt time.Time  // when the balance was, or will be, zero
}

func (b *cpuBucket) balance(now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return min(now.Sub(b.zeroAt)/backgroundShare, backgroundBurst)
}

func (b *cpuBucket) spend(now time.Time, cost time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if full := now.Add(-backgroundBurst * backgroundShare); b.zeroAt.Before(full) {
		b.zeroAt = full
	}
	b.zeroAt = b.zeroAt.Add(cost * backgroundShare)
}

// cpuTimeOf leaves out the time spent waiting, so that a busy machine or a slow disk does not empty a cpuBucket.
func cpuTimeOf(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // cannot fail for this clock
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}
