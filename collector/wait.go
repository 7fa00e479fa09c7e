package collector

import (
	"slices"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

const (
	waitPerSample = perf.Time(time.Millisecond)
	maxRemainders = 1 << 16
)

// waits turns context switches into time spent off the CPU. A switch away gives the stack, and the switch back the length.
type waits struct {
	open map[int32]*wait // by thread
	// remainders holds, by a hash of thread and stack, the time that has not yet made a whole sample.
	remainders map[uint64]perf.Time
	// ran is the threads that have been on a CPU since searchFrom. It is nil unless sleepers are being searched for.
	ran        map[int32]bool
	searchFrom perf.Time
	searching  bool
}

// wait is one thread's time off the CPU.
type wait struct {
	from      origin // its time is how far the wait has been counted
	preempted bool
	stack     *resolve.Stack // nil until it has been named
	end       perf.Time      // of one that ended before that
}

func newWaits() *waits {
	return &waits{open: map[int32]*wait{}, remainders: map[uint64]perf.Time{}}
}

// forget drops the waits in progress, when the records that would end them may be missing.
func (w *waits) forget() { clear(w.open) }

// searchAfter asks for the threads that are asleep already to be found, as their switch away was never seen.
func (w *waits) searchAfter(at perf.Time) { w.ran, w.searchFrom = map[int32]bool{}, at }

func (e *engine) beginWait(s *source, from origin, sample *resolve.Sample) {
	if from.process.Outside {
		return
	}
	w := &wait{from: from}
	s.waits.open[from.tid] = w
	named := func(stack *resolve.Stack) {
		w.stack = &resolve.Stack{Sites: append([]*resolve.Site{nil}, stack.Sites...), Truncated: stack.Truncated}
		if w.end != 0 {
			e.countWait(s, w, w.end)
		}
	}
	if from.process.Code.Resolve(sample, &e.stack) {
		named(&e.stack)
	} else {
		e.seen.deferred = true
		from.process.Code.Defer(sample, named)
	}
}

func (e *engine) switched(s *source, change perf.Switch, at perf.Time) {
	if s.waits.ran != nil {
		s.waits.ran[change.TID] = true
	}
	switch w := s.waits.open[change.TID]; {
	case w == nil:
	case change.Out:
		w.preempted = change.Preempted
	default:
		delete(s.waits.open, change.TID)
		w.end = at
		e.countWait(s, w, at)
	}
}

// countOpenWaits counts the waits in progress up to a time.
func (e *engine) countOpenWaits(until perf.Time) {
	for _, s := range e.sources {
		if s.waits == nil {
			continue
		}
		for tid, w := range s.waits.open {
			if w.from.process.HasThread(tid) {
				e.countWait(s, w, min(until, e.applied))
			} else if e.table.Tracked(w.from.process) || w.from.process.End != 0 {
				delete(s.waits.open, tid) // a thread's last switch is away for good
			}
		}
	}
}

func (e *engine) countWait(s *source, w *wait, until perf.Time) {
	if w.stack == nil {
		return
	}
	k := s.counter
	w.stack.Sites[0] = e.resolver.KernelSite(w.state())
	key := uint64(w.from.tid)
	for _, site := range w.stack.Sites {
		key = store.Mix(key, site.Key())
	}
	if len(s.waits.remainders) >= maxRemainders {
		clear(s.waits.remainders)
	}
	const second = perf.Time(time.Second)
	offset := perf.Time(e.clock.offset())
	// A row has one time, so a long wait is cut at each second of the timeline.
	for w.from.time = max(w.from.time, k.since); w.from.time < until; {
		next := min(until, w.from.time+second-(w.from.time+offset)%second)
		total := s.waits.remainders[key] + next - w.from.time
		s.waits.remainders[key] = total % waitPerSample
		if count := uint64(total / waitPerSample); count > 0 {
			k.taken += count
			e.store(k.recording, k.options.Images, w.from, w.stack, count, count*uint64(waitPerSample))
		}
		w.from.time = next
	}
}

func (w *wait) state() string {
	waitsForDisk := func(site *resolve.Site) bool {
		place := site.Place()
		return place.Tier == resolve.Kernel && isDiskWait(place.Frames[0].Method)
	}
	switch {
	case w.preempted:
		return "[runnable]"
	case slices.ContainsFunc(w.stack.Sites[1:], waitsForDisk):
		return "[disk]"
	}
	return "[sleep]"
}

// isDiskWait knows the callers of io_schedule too, since /proc leaves the scheduler's own frames out.
func isDiskWait(function string) bool {
	return strings.HasPrefix(function, "io_schedule") ||
		slices.Contains([]string{"folio_wait_bit_common", "folio_wait_bit", "bit_wait_io", "submit_bio_wait", "jbd2_log_wait_commit"}, function)
}

// findSleepers starts a wait for each thread that has been asleep since the search was asked for. mu is not held.
func (c *Collector) findSleepers(s *source) {
	c.mu.Lock()
	stackBytes, from := int(s.sampling.Layout.StackBytes), s.waits.searchFrom
	if c.settings.JIT == option.Off {
		stackBytes = 0 // no process's memory may be read
	}
	c.mu.Unlock()
	sleepers := procs.Sleepers(s.members(), stackBytes)
	time.Sleep(time.Duration(writeLag))

	c.mu.Lock()
	defer c.mu.Unlock()
	e, k := &c.engine, s.counter
	e.drain()
	s.waits.searching = false
	if k.source != s || !k.running || s.waits.searchFrom != from {
		return
	}
	for _, sleeper := range sleepers {
		if !s.waits.ran[sleeper.TID] && s.waits.open[sleeper.TID] == nil {
			p := e.table.Sampled(sleeper.PID, e.applied)
			sample := e.toResolve(k, &perf.Sample{Time: e.applied, Stack: sleeper.Stack}, p)
			sample.Parked = &sleeper.Parked
			e.beginWait(s, origin{from, p, sleeper.TID, store.NoCPU, p.Thread(sleeper.TID), e.cgroups.Of(sleeper.PID)}, sample)
		}
		clear(sleeper.Stack)
	}
	s.waits.ran = nil
	e.resolver.Deliver()
}
