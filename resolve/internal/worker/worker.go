package worker

import (
	"log/slog"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/lookup"
	"github.com/proffs/proffs/resolve/internal/outbox"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

const (
	// resumePause is how soon a worker looks again at its suspended walks.
	resumePause = 10 * time.Millisecond
	// longestInRing is more than a sample waits to be read.
	longestInRing = 5 * time.Second
	panicSubject  = "a process's generated code"
)

// Worker does the work of one process that may block. It is given work through its Queue.
type Worker struct {
	process *lookup.Process
	log     *slog.Logger
	outbox  *outbox.Outbox
	backlog *backlog
	runner  runner

	// Only the Queue's goroutine uses these.
	listed  bool // in Queue.toStart
	waiting int  // samples not yet delivered

	// suspended holds the walks that have come to a file that is still being read. The worker goes on with later
	// samples meanwhile, since their JIT code may be gone by the time that the file is there.
	suspended []*walk
}

// walk is the unwinding of one deferred sample.
type walk struct {
	*deferred
	view      lookup.View
	walker    unwind.Walker
	revisions int // of the runtime's names, when it was suspended
}

// HasRuntime reports whether the process has shown a sign of one.
func (w *Worker) HasRuntime() bool { return w.runner.hasRuntime() }

// Idle reports whether it has no work.
func (w *Worker) Idle() bool { return w.runner.idle() }

func (w *Worker) serve(b batch) (stay bool) {
	w.serveGuarded(b)
	return w.process.Follower.Code() != nil
}

func (w *Worker) serveGuarded(b batch) {
	defer panics.Recover(w.log, panicSubject, nil) // its samples expire
	follower := w.process.Follower
	switch state := follower.State(); {
	case state == unwind.RuntimeOff:
		follower.Reset()
	case state == unwind.RuntimeTooLarge:
	case follower.Code() != nil || b.hasRuntime && (!b.exited || len(b.samples) > 0 && follower.Process() == nil):
		w.runner.runAfter(follower.Refresh(b.space, b.exited))
	}
	w.nameThreads(b.threads)
	w.resumeAll(b)
	var reused *walk
	for _, d := range b.samples {
		if d.taken.Load() {
			continue
		}
		if reused == nil {
			reused = new(walk)
		}
		if reused.deferred = d; w.begin(reused, b) {
			w.suspended, reused = append(w.suspended, reused), nil
		}
	}
	if b.exited {
		follower.Close()
	}
	follower.EndBatch(w.namedUntil(b))
	if !b.exited && len(w.suspended) > 0 {
		w.runner.runAfter(resumePause)
	}
}

// namedUntil returns the time up to which the process's samples are done, after a batch. They come in time order.
func (w *Worker) namedUntil(b batch) jit.Time {
	switch {
	case len(w.suspended) > 0:
		return w.suspended[0].sample.Time - 1
	case len(b.samples) > 0:
		return b.samples[len(b.samples)-1].sample.Time - 1
	}
	return jit.Now() - jit.Time(longestInRing)
}

// begin unwinds a sample from its innermost frame.
func (w *Worker) begin(k *walk, b batch) (suspended bool) {
	follower := w.process.Follower
	k.view.Reset(w.process, k.space, k.sample.Time, images.Wait)
	k.view.Code = follower.Code()
	k.view.Suspend = k.view.Code != nil && !b.exited
	walker := k.view.Walker(&k.sample, w.backlog.newStack())
	walker.Reuse(&k.walker)
	k.walker = walker
	defer panics.Recover(w.log, panicSubject, func() { w.abandon(k) })
	switch {
	case k.walker.Walk():
	case k.view.Suspend:
		k.revisions = k.view.Code.Revisions()
		return true
	default: // it needs a runtime of which the process showed no sign, as in the child of a fork
		w.runner.update(func(next *batch) { next.hasRuntime = true })
		if !b.exited || follower.Process() == nil {
			w.runner.runAfter(follower.Refresh(b.space, b.exited))
		}
		if k.view.Code = follower.Code(); k.view.Code == nil {
			k.view.Mode = images.BestEffort
		}
		k.walker.Walk()
	}
	w.finish(k)
	return false
}

func (w *Worker) resumeAll(b batch) {
	walks := w.suspended
	w.suspended = nil
	for _, k := range walks {
		var suspended bool
		switch code := w.process.Follower.Code(); {
		case k.taken.Load():
		case k.view.Code != code || k.revisions != code.Revisions(): // its frames may be outdated
			suspended = w.begin(k, b)
		default:
			suspended = w.resume(k, b)
		}
		if suspended {
			w.suspended = append(w.suspended, k)
		}
	}
}

func (w *Worker) resume(k *walk, b batch) (suspended bool) {
	defer panics.Recover(w.log, panicSubject, func() { w.abandon(k) })
	if k.view.Suspend = !b.exited; !k.walker.Resume() {
		return true
	}
	w.finish(k)
	return false
}

// abandon ends a walk that has panicked.
func (w *Worker) abandon(k *walk) {
	w.process.Follower.Close()
	stack := k.walker.Stack
	stack.Sites, stack.Truncated = append(stack.Sites, w.process.Markers.JITLate), true
	w.finish(k)
}

// finish posts a walk's result, unless the sample has expired.
func (w *Worker) finish(k *walk) {
	d, stack := k.deferred, k.walker.Stack
	if !d.taken.CompareAndSwap(false, true) {
		return
	}
	if len(w.suspended) == 0 { // or an earlier sample still waits for its file, however many overtake it
		w.runner.noteProgress()
	}
	w.backlog.recycle(d)
	w.outbox.Post(func() {
		w.markDelivered(d)
		d.done(stack)
		w.backlog.recycleStack(stack)
	})
}

// markDelivered is for the Queue's goroutine.
func (w *Worker) markDelivered(d *deferred) {
	d.delivered = true
	w.waiting--
	w.backlog.bytes -= d.size()
}

// finishNow unwinds a sample with what is in memory. It is for the Queue's goroutine.
func (w *Worker) finishNow(d *deferred) {
	var view lookup.View
	var stack unwind.Stack
	view.Reset(w.process, d.space, d.sample.Time, images.BestEffort)
	view.InMemory = true
	walker := view.Walker(&d.sample, &stack)
	defer d.done(&stack)
	defer panics.Recover(w.log, "a stack", func() {
		stack.Sites, stack.Truncated = append(stack.Sites, w.process.Markers.Unmapped), true
	})
	walker.Walk()
}
