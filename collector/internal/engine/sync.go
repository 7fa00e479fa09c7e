package engine

import (
	"context"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/resolve"
)

// How long a process's samples are waited for, while none of them gets its names. Then they are stored with the names
// at hand.
const (
	ReadTimeout = 3 * time.Second
	StopTimeout = 5 * time.Second
	saveTimeout = 30 * time.Second
)

// DetailTimeout is what a read gives to debug information and to runtimes, which only improve names that are there.
const DetailTimeout = 850 * time.Millisecond

// Sync waits for the engine to catch up. It drains the streams itself, so it does not depend on when the loop wakes.
// All of its methods take the lock, and sleep only without it. With its Engine, it is the sampler.Host.
type Sync struct{ *Engine }

// await drains until done is true, and reports whether that was in time. done is called with the lock held.
func (s Sync) await(timeout time.Duration, done func() bool) (finished bool) {
	deadline := time.Now().Add(timeout)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		s.Do(func() {
			s.drain()
			finished = done()
		})
		if finished || time.Now().After(deadline) {
			return finished
		}
		time.Sleep(pause)
	}
}

// Drain applies the records that can be read now.
func (s Sync) Drain() { s.Do(s.drain) }

// DoAfterDrain runs work with the lock held, once all records from before the call have been applied.
func (s Sync) DoAfterDrain(work func()) {
	time.Sleep(sampler.WriteLag)
	s.Do(func() {
		defer s.guard.Recover(nil)
		s.drain()
		work()
		s.pipeline.Deliver()
	})
}

// Samples returns once every sample taken before the call is in its store. The timeout holds for each process by
// itself, so one whose files hang does not cost the samples of a merely busy one their names.
func (s Sync) Samples(timeout time.Duration) {
	p, asked := s.pipeline, perf.Now()
	s.Drain() // of the earlier records, while the last are written
	time.Sleep(sampler.WriteLag - time.Duration(perf.Now()-asked))
	var drained perf.Time // by then, /proc has been asked about the processes of all those samples
	inTime := s.await(timeout, func() bool {
		if drained == 0 {
			drained = perf.Now() + perf.Time(sampler.WriteLag)
		}
		return !p.Waiting(asked) && !p.Processes.Reading(drained)
	})
	if !inTime {
		s.await(nameTimeout-timeout, func() bool {
			defer s.guard.Recover(nil)
			p.Resolver.ExpireStalled(asked, timeout)
			return !p.Waiting(asked)
		})
	}
	s.Do(func() {
		defer s.guard.Recover(nil)
		p.Resolver.Expire(asked)
		s.flush(asked)
	})
}

// Scan reads processes from /proc, and takes a first look at their runtimes. A JVM's code can be proved to be what a
// sample saw only by a look before the sample and one after.
func (s Sync) Scan(pids []int32) {
	if len(pids) == 0 {
		return
	}
	s.pipeline.Processes.Scan(pids)
	scanned, sorted := perf.Now(), slices.Sorted(slices.Values(pids))
	s.await(DetailTimeout, func() bool { return s.pipeline.Applied >= scanned })
	s.Runtimes(DetailTimeout, func(p *procs.Process) bool { return procs.Has(sorted, p.PID) })
}

// Runtimes has the runtimes of the chosen processes read again, and waits for what that renames.
func (s Sync) Runtimes(timeout time.Duration, chosen func(*procs.Process) bool) {
	var pending []func() bool
	s.Do(func() {
		for p := range s.pipeline.Processes.All() {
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
	s.await(timeout, func() bool {
		pending = slices.DeleteFunc(pending, func(finished func() bool) bool { return finished() })
		s.pipeline.Deliver()
		return len(pending) == 0
	})
}

// Names waits for late names up to the given detail, and reports whether all have come.
func (s Sync) Names(detail resolve.Detail, timeout time.Duration) (complete bool) {
	return s.awaitNames(s.pipeline.Resolver.Improve(detail), timeout, true)
}

// PollNames is Names for a reader that comes back every second. Only some of its reads ask the runtimes for late names.
func (s Sync) PollNames(detail resolve.Detail, timeout time.Duration) (complete bool) {
	const runtimesPause = 5 * time.Second
	var due bool
	s.Do(func() {
		if due = time.Since(s.polledAt) >= runtimesPause; due {
			s.polledAt = time.Now()
		}
	})
	return s.awaitNames(s.pipeline.Resolver.Poll(detail), timeout, due)
}

func (s Sync) awaitNames(jobs []resolve.Pending, timeout time.Duration, withRuntimes bool) (complete bool) {
	deadline, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if withRuntimes {
		s.Runtimes(timeout, (*procs.Process).HasSamples)
	}
	complete = true
	for _, job := range jobs {
		if !job.Overdue || timeout > DetailTimeout {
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
	s.Do(s.pipeline.Deliver)
	return complete
}

// AllNames is Samples and then Names, in full detail and with the timeout of a save. Command lines are read again too.
func (s Sync) AllNames() (complete bool) {
	deadline := time.Now().Add(saveTimeout)
	s.Do(func() { s.pipeline.Processes.Reread(s.pipeline.Applied) })
	s.Samples(saveTimeout)
	return s.Names(resolve.Lines, max(time.Until(deadline), DetailTimeout))
}

// MethodDetail is what a table of methods needs: inlined functions come with the lines.
func (s Sync) MethodDetail() resolve.Detail {
	if s.Settings().Inline == option.On {
		return resolve.Lines
	}
	return resolve.Symbols
}
