// Package worker unwinds the samples that cannot be finished in the ring, because they need a file that is not loaded
// or a runtime's memory. Each process has its own Worker, so a file that hangs holds up no other process.
package worker

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/lookup"
	"github.com/proffs/proffs/resolve/internal/outbox"
	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

// Queue holds the deferred samples of all processes. It is for one goroutine at a time, and never waits.
type Queue struct {
	ctx    context.Context
	log    *slog.Logger
	outbox *outbox.Outbox

	backlog backlog
	limit   int       // of its bytes
	waiting []entry   // in the order deferred
	toStart []*Worker // those with new work
}

type entry struct {
	*deferred
	worker *Worker
}

// NewQueue returns an empty queue. Once ctx ends, its workers' timers do nothing.
func NewQueue(ctx context.Context, log *slog.Logger, out *outbox.Outbox) *Queue {
	return &Queue{ctx: ctx, log: log, outbox: out, limit: maxQueuedBytes}
}

// SetLimit bounds the memory of the waiting samples.
func (q *Queue) SetLimit(bytes int) { q.limit = min(max(bytes, minQueuedBytes), maxQueuedBytes) }

// NewWorker returns the worker of a process. It has no goroutine until it has work.
func (q *Queue) NewWorker(p *lookup.Process) *Worker {
	w := &Worker{process: p, log: q.log, outbox: q.outbox, backlog: &q.backlog}
	w.runner.ctx, w.runner.serve = q.ctx, w.serve
	p.Follower.OnOverBudget(w.runner.wakeUp)
	return w
}

// request gives a worker work. It starts at the next Deliver, so that the samples of one drain are one batch.
func (q *Queue) request(w *Worker, s space.Space, change func(*batch)) {
	w.runner.update(func(b *batch) {
		change(b)
		b.pending, b.space = true, s
	})
	if !w.listed {
		w.listed = true
		q.toStart = append(q.toStart, w)
	}
}

// Defer copies a sample for a worker. If too much is waiting, or the worker is stuck, it calls done at once.
func (q *Queue) Defer(w *Worker, s space.Space, sample *unwind.Sample, done func(*unwind.Stack)) {
	d := &deferred{space: s, sample: *sample, done: done}
	if q.backlog.bytes+d.size() > q.limit || w.runner.stalled() {
		w.finishNow(d)
		return
	}
	q.backlog.add(d)
	if w.waiting++; w.waiting == 1 {
		w.runner.beginWait()
	}
	q.waiting = append(q.waiting, entry{d, w})
	q.request(w, s, func(b *batch) { b.samples = append(b.samples, d) })
}

// Follow has a worker start to follow its process's runtime.
func (q *Queue) Follow(w *Worker, s space.Space) {
	q.request(w, s, func(b *batch) { b.hasRuntime = true })
}

// Refresh has a worker read its runtime again. It returns nil if there is nothing to wait for.
func (q *Queue) Refresh(w *Worker, s space.Space) (finished func() bool) {
	if !w.HasRuntime() || w.runner.stalled() {
		return nil
	}
	var number uint64
	q.request(w, s, func(b *batch) { number = b.number })
	return func() bool { return w.runner.served.Load() > number }
}

// Exit has a worker close its runtime once its samples are done.
func (q *Queue) Exit(w *Worker, s space.Space) {
	if w.runner.noteExit() {
		q.request(w, s, func(*batch) {})
	}
}

// Deliver starts the workers that have new work, and runs the outbox, which has the samples that they have finished.
func (q *Queue) Deliver() {
	for _, w := range q.toStart {
		w.listed = false
		w.runner.start()
	}
	clear(q.toStart)
	q.toStart = q.toStart[:0]
	q.outbox.Run(q.log)
	q.dropDelivered()
}

func (q *Queue) dropDelivered() {
	q.waiting = slices.DeleteFunc(q.waiting, func(e entry) bool { return e.delivered })
}

// Waiting reports whether a sample taken up to the given time has yet to be delivered.
func (q *Queue) Waiting(until jit.Time) bool {
	return slices.ContainsFunc(q.waiting, func(e entry) bool { return !e.delivered && e.sample.Time <= until })
}

// Bytes returns the memory of the waiting samples, which is 0 only if there are none.
func (q *Queue) Bytes() int { return q.backlog.bytes }

// Expire finishes, with what is in memory, the samples up to a time whose worker has finished none for stuckFor.
func (q *Queue) Expire(until jit.Time, stuckFor time.Duration) {
	for _, e := range q.waiting {
		if !e.delivered && e.sample.Time <= until && e.worker.runner.sinceProgress() >= stuckFor && e.taken.CompareAndSwap(false, true) {
			e.worker.markDelivered(e.deferred)
			e.worker.finishNow(e.deferred)
		}
	}
	q.dropDelivered()
}
