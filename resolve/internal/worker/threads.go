package worker

import (
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/space"
)

type threadRequest struct {
	thread jit.Thread
	done   func(name string, readAt jit.Time)
}

// ThreadName has a worker ask its runtime for a thread's name, which is "" if it has none. done is called from a later
// Deliver, or at once if the worker is stuck.
func (q *Queue) ThreadName(w *Worker, s space.Space, thread jit.Thread, done func(name string, readAt jit.Time)) {
	if w.runner.stalled() {
		done("", jit.Now())
		return
	}
	q.request(w, s, func(b *batch) { b.threads = append(b.threads, threadRequest{thread, done}) })
}

func (w *Worker) nameThreads(requests []threadRequest) {
	follower := w.process.Follower
	for _, request := range requests {
		var name string
		if follower.Code() != nil {
			name = follower.Process().ThreadName(request.thread)
		}
		readAt := jit.Now()
		w.outbox.Post(func() { request.done(name, readAt) })
	}
}
