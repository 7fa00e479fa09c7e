package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/space"
)

// stallAfter is how long one batch may take before its process's new samples stop waiting for the worker.
const stallAfter = images.LoadTimeout + 5*time.Second

// batch is the work that has been asked of a worker.
type batch struct {
	pending    bool
	number     uint64 // how many were taken before it
	samples    []*deferred
	threads    []threadRequest
	space      space.Space // the latest
	hasRuntime bool
	exited     bool
}

// runner serves batches one at a time. Its goroutine exists only while there is work, or serve asks it to stay: a
// runtime's batches are frequent, and a new goroutine would have to grow its stack for each.
type runner struct {
	ctx    context.Context
	serve  func(batch) (stay bool)
	served atomic.Uint64

	mu         sync.Mutex // guards the rest
	next       batch
	running    bool
	wake       chan struct{} // closed to wake the goroutine; nil unless it waits for work
	busySince  time.Time     // the start of the present batch
	progressAt time.Time     // when a sample was last finished, or the present wait for one began
	timer      *time.Timer
}

func (r *runner) update(change func(*batch)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.next)
}

// start serves the next batch, if it is pending.
func (r *runner) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running || !r.next.pending {
		return
	}
	r.running, r.busySince = true, time.Now()
	if r.wake == nil {
		go r.run()
		return
	}
	close(r.wake)
	r.wake = nil
}

func (r *runner) run() {
	for stay := false; ; {
		r.mu.Lock()
		b := r.next
		if r.running, r.busySince = b.pending, time.Now(); !r.running {
			if !stay {
				r.mu.Unlock()
				return
			}
			woken := make(chan struct{})
			r.wake = woken
			r.mu.Unlock()
			<-woken // at the latest by the process's exit
			continue
		}
		r.next.pending, r.next.samples, r.next.threads = false, nil, nil
		if b.exited { // or a process that is kept for its names would hold its mappings
			r.next.space = space.Space{}
		}
		r.next.number++
		r.mu.Unlock()
		stay = r.serve(b)
		r.served.Add(1)
	}
}

// runAfter sets when a batch is next served with nobody asking; 0 is never.
func (r *runner) runAfter(delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case delay == 0:
		if r.timer != nil {
			r.timer.Stop()
		}
	case r.timer == nil:
		r.timer = time.AfterFunc(delay, r.wakeUp)
	default:
		r.timer.Reset(delay)
	}
}

// wakeUp has a batch served with nobody asking.
func (r *runner) wakeUp() {
	if r.ctx.Err() == nil {
		r.update(func(b *batch) { b.pending = true })
		r.start()
	}
}

func (r *runner) hasRuntime() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.next.hasRuntime
}

// noteExit reports whether a last batch is needed to close a runtime. A batch that is running may yet find one.
func (r *runner) noteExit() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next.exited = true
	return r.next.hasRuntime || r.running
}

func (r *runner) idle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.running && !r.next.pending
}

func (r *runner) stalled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running && time.Since(r.busySince) > stallAfter
}

// beginWait is for the first sample to wait. Idle time is no lack of progress, but time in the present batch is.
func (r *runner) beginWait() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.running {
		r.progressAt = time.Now()
	} else if r.busySince.After(r.progressAt) {
		r.progressAt = r.busySince
	}
}

func (r *runner) noteProgress() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progressAt = time.Now()
}

func (r *runner) sinceProgress() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.progressAt)
}
