package collector

import (
	"context"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/resolve"
)

// How long samples are waited for before they are stored with the names at hand.
const (
	readPatience = 3 * time.Second
	stopPatience = 5 * time.Second
	savePatience = 30 * time.Second
	// latePatience is what a read gives to debug information, which only improves names that are there.
	latePatience = 850 * time.Millisecond
)

// await drains the rings until done is true or the patience is spent. done is called with mu held.
func (c *Collector) await(patience time.Duration, done func() bool) {
	deadline := time.Now().Add(patience)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		var finished bool
		c.locked(func() {
			c.engine.drain()
			finished = done()
		})
		if finished || time.Now().After(deadline) {
			return
		}
		time.Sleep(pause)
	}
}

// settle returns once every sample taken before the call is in its store.
func (c *Collector) settle(patience time.Duration) {
	e, asked := &c.engine, perf.Now()
	time.Sleep(time.Duration(writeLag))
	var drained perf.Time // a sample from before asked has /proc read by then
	c.await(patience, func() bool {
		if drained == 0 {
			drained = perf.Now() + writeLag
		}
		return !e.resolver.Waiting(resolve.Time(asked)) && !e.table.Reading(drained)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	defer e.guard(nil)
	e.resolver.Expire(resolve.Time(asked))
	e.countOpenWaits(asked)
}

// refreshRuntimes has the runtimes of the chosen processes read again, and waits for what that renames.
func (c *Collector) refreshRuntimes(patience time.Duration, chosen func(*procs.Process) bool) {
	var pending []func() bool
	c.locked(func() {
		for p := range c.engine.table.All() {
			if chosen(p) {
				if finished := p.Code.Refresh(); finished != nil {
					pending = append(pending, finished)
				}
			}
		}
	})
	if len(pending) == 0 {
		return
	}
	c.await(patience, func() bool {
		pending = slices.DeleteFunc(pending, func(finished func() bool) bool { return finished() })
		c.engine.resolver.Deliver()
		return len(pending) == 0
	})
}

// improveNames waits for late names up to the given detail, and reports whether all have come.
func (c *Collector) improveNames(detail resolve.Detail, patience time.Duration) bool {
	deadline, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	jobs := c.engine.resolver.Improve(detail)
	c.refreshRuntimes(patience, (*procs.Process).HasSamples)
	complete := true
	for _, job := range jobs {
		if !job.Overdue || patience > latePatience {
			select {
			case <-job.Done:
			case <-deadline.Done():
			}
		}
		select {
		case <-job.Done:
		default:
			complete = false
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.engine.resolver.Deliver()
	return complete
}
