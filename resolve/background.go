package resolve

import (
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Rounds that nobody asked for get one part in backgroundShare of one CPU, and may save up backgroundBurst.
	backgroundShare = 1000
	backgroundBurst = 2 * time.Second
	// exitReserve is the part of the savings that only programs which have exited may use.
	exitReserve = backgroundBurst / 2
)

// background does the late work that cannot wait for a reader: by then, the next build may have replaced a binary
// and its DWARF, or an unused image may have been unloaded.
type background struct {
	sweeping atomic.Bool
	// solventAt is when the savings were, or will be, nothing. Only the sweep uses it.
	solventAt time.Time
}

func (b *background) savings(now time.Time) time.Duration {
	return min(now.Sub(b.solventAt)/backgroundShare, backgroundBurst)
}

func (b *background) spend(now time.Time, cost time.Duration) {
	b.solventAt = now.Add((cost - b.savings(now)) * backgroundShare)
}

// nameInBackground starts a sweep, unless the last is still going.
func (r *Resolver) nameInBackground() {
	if b := &r.later.background; b.sweeping.CompareAndSwap(false, true) {
		go func() {
			defer b.sweeping.Store(false)
			for _, im := range r.images.allLoaded() {
				r.sweep(im)
			}
		}()
	}
}

func (r *Resolver) sweep(im *image) {
	b, now := &r.later.background, time.Now()
	im.mu.Lock()
	if im.lacksDebugFile(Symbols) {
		r.startDownload(im)
	}
	h, late := im.holder, &im.late
	waiting := len(im.unlined) > 0 && late.running == nil && late.lostBy != h
	own := waiting && im.tables.dwarf == ownDWARF
	routine := own && now.After(late.lookupDue) || waiting && !im.used && now.Sub(im.lastUsed) > unusedImageLife/2
	im.mu.Unlock()

	// While a process has the file mapped, it can be opened whatever becomes of its path.
	savings := b.savings(now)
	if due := routine && savings > exitReserve || own && savings > 0 && hasExited(h.pid); !due {
		return
	}
	im.mu.Lock()
	started := r.startRound(im, false, true)
	im.mu.Unlock()
	cost := overdueRound
	select {
	case <-started.done:
		cost = started.cost
	case <-time.After(overdueRound):
	}
	b.spend(now, cost)
	im.mu.Lock()
	late.lookupDue = now.Add(cost * backgroundShare)
	im.mu.Unlock()
}

// hasExited is true of a zombie too.
func hasExited(pid PID) bool {
	_, err := os.Readlink("/proc/" + strconv.Itoa(int(pid)) + "/exe")
	return err != nil
}

// cpuTimeOf leaves out the time spent waiting, so that a busy machine or a slow disk does not use up the savings.
func cpuTimeOf(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // cannot fail for this clock
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}
