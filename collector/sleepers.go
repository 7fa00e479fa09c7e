package collector

import (
	"maps"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
)

// sleeperSearch is how a wait counter learns of the threads whose switch away it has not seen: those that were asleep
// when it started, when records were lost, or when they were moved into its cgroup.
type sleeperSearch struct {
	search  *search // the one under way
	lost    bool    // records, since the latest search began
	members []int32 // the processes that the latest search listed, sorted
	// doubted holds the waits of threads found asleep that may have ended among lost records. A search that finds such
	// a thread with no more switches proves that its wait has gone on.
	doubted map[int32]*wait
	// waiters is the live processes that have waited. Inherited events cover more than /proc can tell: orphans, and
	// the children of a launch.
	waiters map[*procs.Process]bool
}

// search is one look at /proc.
type search struct {
	from       perf.Time // since when a thread that is asleep, and is not in ran, has been
	all        bool      // otherwise only the processes in no earlier search are looked at
	known      []int32   // those others, sorted
	also       []int32   // processes to look at beside the counter's members
	ran        map[int32]bool
	stackBytes int
}

func (w *waits) sawRun(tid int32) {
	if w.search != nil {
		w.search.ran[tid] = true
	}
	delete(w.doubted, tid)
}

// doubtWaits follows a loss of records on one CPU, where any thread may have come back unseen.
func (e *engine) doubtWaits(s *source, cpu int32) {
	for tid, w := range s.waits.open {
		if w.switches != 0 {
			delete(s.waits.open, tid)
			s.waits.doubted[tid] = w
		} else {
			e.endWait(s, w, max(s.waits.heard[cpu], w.from.time))
		}
	}
	s.waits.lost = true
}

// searchWhereDue starts the searches that losses call for. The kernel tells nothing of a process that is moved into
// a cgroup or out of it, so there it looks each time. mu is held.
func (c *Collector) searchWhereDue() {
	for _, s := range c.engine.sources {
		w := s.waits
		if w == nil {
			continue
		}
		maps.DeleteFunc(w.waiters, func(p *procs.Process, _ bool) bool { return p.End != 0 })
		stopping := w.until != never
		if w.search == nil && s.counter.running && !stopping && (w.lost || s.counter.options.Cgroup != "") {
			go c.findSleepers(s, c.beginSearch(s, w.lost))
		}
	}
}

// beginSearch prepares a look at all the counter's processes, or else at those that are new. mu is held.
func (c *Collector) beginSearch(s *source, all bool) *search {
	w := s.waits
	w.search = &search{from: perf.Now(), all: all, ran: map[int32]bool{}}
	if !all {
		w.search.known = w.members
	}
	if s.counter.options.Cgroup == "" {
		for p := range w.waiters {
			w.search.also = append(w.search.also, p.PID)
		}
	}
	// With jit=off no process's memory may be read.
	if o := s.counter.effective(); o.Stacks != option.NoStacks && c.settings.JIT == option.On {
		w.search.stackBytes = int(o.StackBytes)
	}
	w.lost = false
	return w.search
}

// findSleepers carries a search out. mu is not held.
func (c *Collector) findSleepers(s *source, look *search) {
	defer c.guardGoroutine()
	members := slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.members(), look.also))))
	wanted := slices.DeleteFunc(slices.Clone(members), func(pid int32) bool { return contains(look.known, pid) })
	if !look.all && len(wanted) > 0 {
		c.getToKnow(wanted)
	}
	sleepers := procs.Sleepers(wanted, look.stackBytes)
	defer func() {
		for _, sleeper := range sleepers {
			clear(sleeper.Stack)
		}
	}()
	time.Sleep(time.Duration(writeLag))

	c.mu.Lock()
	defer c.mu.Unlock()
	e, w := &c.engine, s.waits
	defer e.guard(func() { w.search = nil })
	e.drain()
	if s.counter.source != s || w.search != look {
		return
	}
	for tid, open := range w.open {
		if p := open.from.process; s.counter.options.Cgroup != "" && perf.Time(p.Start) < look.from && !contains(members, p.PID) {
			delete(w.open, tid) // it has been moved out, so its return to a CPU will not be seen
		}
	}
	doubted := w.doubted
	if look.all {
		w.doubted = map[int32]*wait{} // those not found again are over
	}
	for i := range sleepers {
		if sleeper := &sleepers[i]; !look.ran[sleeper.TID] && w.open[sleeper.TID] == nil {
			e.adoptSleeper(s, sleeper, doubted[sleeper.TID], look.from)
		}
	}
	w.search, w.members = nil, members
	e.resolver.Deliver()
}

func contains(sorted []int32, pid int32) bool {
	_, found := slices.BinarySearch(sorted, pid)
	return found
}

// adoptSleeper resumes a thread's doubted wait if the thread has not run, and otherwise starts one.
func (e *engine) adoptSleeper(s *source, sleeper *procs.Sleeper, w *wait, from perf.Time) {
	lostMeanwhile := s.waits.lost
	if w != nil && w.switches == sleeper.Switches {
		s.waits.open[sleeper.TID] = w
		e.countWait(s, w, sleeper.Seen)
	} else {
		if lostMeanwhile {
			from = sleeper.Seen
		}
		p := e.table.Sampled(sleeper.PID, e.applied)
		sample := e.toResolve(s.counter, &perf.Sample{Time: sleeper.Seen, Stack: sleeper.Stack}, p)
		sample.Parked = &sleeper.Parked
		w = &wait{from: origin{from, p, sleeper.TID, store.NoCPU, p.Thread(sleeper.TID), e.cgroups.Of(sleeper.PID)}, switches: sleeper.Switches}
		e.beginWait(s, w, sample)
	}
	if lostMeanwhile {
		delete(s.waits.open, sleeper.TID)
		s.waits.doubted[sleeper.TID] = w
	}
}
