package worker

import (
	"log/slog"
	"maps"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/generated"
	"github.com/proffs/proffs/resolve/internal/lookup"
	"github.com/proffs/proffs/resolve/internal/outbox"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

func newTestQueue(t *testing.T) *Queue {
	return NewQueue(t.Context(), slog.New(slog.DiscardHandler), new(outbox.Outbox))
}

// newGatedWorker returns a worker of this process that takes a batch, and then waits for a value from gate.
func newGatedWorker(q *Queue, gate <-chan struct{}) *Worker {
	registry, pid := sites.NewRegistry(q.outbox, nil), jit.PID(os.Getpid())
	shared := &generated.Runtimes{Registry: registry, Outbox: q.outbox, Log: q.log}
	w := q.NewWorker(&lookup.Process{
		PID: pid, Ancestors: new([6]jit.PID), Markers: sites.NewMarkers(registry),
		Follower: generated.NewFollower(shared, jit.Target{PID: pid}, func(string) {}),
	})
	w.runner.serve = func(b batch) bool {
		<-gate
		return w.serve(b)
	}
	return w
}

// The child of a fork shows its runtime only when a walk comes to generated code, which may be after its exit.
func TestARuntimeThatIsFoundAfterTheExitIsClosed(t *testing.T) {
	q, gate := newTestQueue(t), make(chan struct{})
	w := newGatedWorker(q, gate)
	r, follower := &w.runner, w.process.Follower
	await := func(what string, holds func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
			q.Deliver()
			r.mu.Lock()
			done := holds()
			r.mu.Unlock()
			if done {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the worker never %s", what)
			}
		}
	}
	anonymous := space.Space{}.With(space.Mapping{Start: 0x1000, End: 0x2000})
	q.Defer(w, anonymous, &unwind.Sample{UserChain: []uint64{0x1000}, Depth: 8}, func(*unwind.Stack) {})
	await("took the sample", func() bool { return r.next.number > 0 })
	q.Exit(w, anonymous)
	close(gate)
	await("came to rest", func() bool { return !r.running && !r.next.pending })
	if follower.Process() == nil || follower.Code() != nil {
		t.Errorf("a runtime was found: %v; it is still open: %v", follower.Process() != nil, follower.Code() != nil)
	}
}

func TestOnlyAStuckWorkersSamplesExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newTestQueue(t)
		hung, slow := make(chan struct{}), make(chan struct{})
		defer close(hung)
		defer close(slow)
		stuck, busy, idle := newGatedWorker(q, hung), newGatedWorker(q, slow), newGatedWorker(q, slow)
		finished := map[*Worker]int{}
		add := func(w *Worker, at jit.Time) {
			q.Defer(w, space.Space{}, &unwind.Sample{Time: at}, func(*unwind.Stack) { finished[w]++ })
			q.Deliver()
			synctest.Wait()
		}
		check := func(want map[*Worker]int) {
			t.Helper()
			if !maps.Equal(finished, want) {
				t.Errorf("finished: %d of the stuck worker, %d of the busy one, %d of the idle one", finished[stuck], finished[busy], finished[idle])
			}
		}
		add(stuck, 1)
		add(stuck, 9)
		add(busy, 1)
		add(busy, 1)
		time.Sleep(2 * time.Second)
		slow <- struct{}{} // the busy worker finishes its first sample, and takes its second
		time.Sleep(time.Second)
		add(idle, 1)
		q.Expire(5, 3*time.Second)
		check(map[*Worker]int{stuck: 1, busy: 1})

		q.Expire(9, 3*time.Second)
		add(stuck, 10) // its time in the hung batch still counts
		q.Expire(10, 3*time.Second)
		check(map[*Worker]int{stuck: 3, busy: 1})

		q.Expire(10, 0)
		if check(map[*Worker]int{stuck: 3, busy: 2, idle: 1}); q.Waiting(10) || q.Bytes() != 0 {
			t.Errorf("%d bytes still wait", q.Bytes())
		}
	})
}

func TestSamplesThatOvertakeASuspendedOneAreNoProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, gate := newTestQueue(t), make(chan struct{})
		defer close(gate)
		w, finished := newGatedWorker(q, gate), 0
		for at := range jit.Time(2) {
			q.Defer(w, space.Space{}, &unwind.Sample{Time: at}, func(*unwind.Stack) { finished++ })
		}
		// With no Deliver the worker's goroutine has not started, so the test can act for it.
		w.suspended = []*walk{{deferred: q.waiting[0].deferred}}
		time.Sleep(3 * time.Second)
		w.finish(&walk{deferred: q.waiting[1].deferred, walker: unwind.Walker{Stack: new(unwind.Stack)}})
		if q.Expire(0, 3*time.Second); finished != 1 {
			t.Error("the suspended sample still waits")
		}
	})
}
