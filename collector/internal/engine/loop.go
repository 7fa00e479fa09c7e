package engine

import (
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/perf"
)

const (
	housekeepingPause = time.Second
	sweepPause        = 10 * time.Second
	// nameTimeout is how long a sample may wait for its names at the most.
	nameTimeout = 20 * time.Second
	// restAfter is how long the machine must have been idle before large tables move to disk.
	restAfter = 10 * time.Second
)

// Loop drains an engine in the background, and keeps it within its memory.
type Loop struct {
	engine      *Engine
	ownsProcess bool
	done        chan struct{}

	pacer                   pace.Pacer
	heap                    memory.Heap
	keptAt, sweptAt, busyAt time.Time
	keptFor                 int64 // the setting memory at keptAt
}

// NewLoop returns a loop that has not been started. With ownsProcess, it also sets Go's memory limit.
func NewLoop(e *Engine, ownsProcess bool) *Loop {
	return &Loop{engine: e, ownsProcess: ownsProcess, done: make(chan struct{})}
}

// Start runs it on a goroutine of its own. An engine has one such loop.
func (l *Loop) Start() error {
	alarm, err := pace.NewAlarm()
	if err != nil {
		return err
	}
	l.engine.alarm.Store(alarm)
	go func() {
		defer close(l.done)
		for alarm.Sleep(l.Iterate()) {
		}
	}()
	return nil
}

// Stop ends a loop that has been started, and waits for it.
func (l *Loop) Stop() {
	l.engine.alarm.Load().Close()
	<-l.done
}

// Iterate is one turn of the loop. It drains, does the housekeeping that is due, and returns how long to sleep.
func (l *Loop) Iterate() (sleep time.Duration) {
	e, p := l.engine, l.engine.pipeline
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.guard.Recover(func() { sleep = pace.Busy })
	e.applyRecords()
	now := time.Now()
	sleep, postponed := l.pacer.Postpone(&p.Activity, now)
	if !postponed {
		sleep = l.finishDrain(now)
	}
	idle := sleep > pace.NewCode
	for s := range e.samplers {
		sleep = min(sleep, s.Tick(now, idle))
	}
	return sleep
}

func (l *Loop) finishDrain(now time.Time) (sleep time.Duration) {
	e, p := l.engine, l.engine.pipeline
	p.Deliver()
	if now.Sub(l.keptAt) >= housekeepingPause || l.keptFor != e.Settings().Memory {
		l.keptFor = e.Settings().Memory
		l.housekeep(now)
	}
	l.adoptRebuilds()
	sleep = l.pacer.Sleep(p.Activity, p.Dormant(), now)
	p.Activity = pace.Activity{}
	return sleep
}

func (l *Loop) housekeep(now time.Time) {
	p := l.engine.pipeline
	if l.keptAt = now; now.Sub(l.sweptAt) >= sweepPause {
		l.sweptAt = now
		p.Processes.Sweep()
	}
	p.Resolver.Expire(p.Applied - perf.Time(nameTimeout))
	l.engine.flush(p.Applied)
	for _, s := range l.engine.subscriptions {
		for _, c := range s.cursors {
			c.recording.TakeReading(p.Applied, p.Clock.Offset())
		}
	}
	names := l.keepWithinMemory()
	if !l.pacer.HasBeenIdle(now) || !p.Activity.IsIdle() || l.busyAt.IsZero() {
		l.busyAt = now
	} else if l.ownsProcess {
		if now.Sub(l.busyAt) >= restAfter {
			p.Resolver.Rest()
		}
		l.heap.Release(now, names)
	}
}

// keepWithinMemory returns the bytes of the names.
func (l *Loop) keepWithinMemory() (names int) {
	e, p := l.engine, l.engine.pipeline
	budget := memory.NewBudget(int(e.Settings().Memory), e.bufferBytes(), e.pool.Pinned())
	excess := 0
	if l.ownsProcess {
		excess = l.heap.Limit(budget.Heap)
	}
	short := excess + e.pool.Overdraft()
	p.Resolver.SetShare(budget.Names(0))
	names = p.Resolver.Tidy(budget.Names(short), budget.Names(short/2)) + p.Processes.Forget(p.Applied, budget.ExitedJITs())
	counters := e.all()
	sizes := make([]int, len(counters))
	for i, k := range counters {
		sizes[i] = k.sink.Recording.Bytes()
	}
	e.pool.SetOthers(int(e.Settings().Memory)-budget.Pool(names, sizes), excess)
	for i, share := range budget.Stores(names, sizes) {
		counters[i].budget = share
		counters[i].trim()
	}
	return names
}

// adoptRebuilds does not wait for the next housekeeping, since a store exists twice until its rebuild is adopted.
func (l *Loop) adoptRebuilds() {
	for _, k := range l.engine.counters {
		if _, finished := k.sink.Recording.Samples.Rebuilding(); finished {
			k.trim()
		}
	}
}

// trim folds a counter's old samples, and more if its store is over its budget.
func (k *Counter) trim() {
	e, r := k.engine, k.sink.Recording
	end := r.StoppedAt // a stopped counter keeps the history that it had
	if k.running {
		end = e.pipeline.Applied
	}
	trim := func(before ingest.Time) {
		if err := r.Trim(before, k.budget); err != nil {
			e.guard.Report(k.Name, err)
		}
	}
	for _, s := range e.subscriptions {
		trim = s.protect(r, trim)
	}
	trim(end - perf.Time(e.Settings().History))
}
