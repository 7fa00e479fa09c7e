package wait

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/containers"
	"github.com/proffs/proffs/collector/internal/guard"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// finder looks in /proc for the threads whose switch away was not seen: those that were asleep when the counter
// started, when records were lost, or when they were moved into its cgroup.
type finder struct {
	waits   *waits
	def     sampler.Definition
	host    sampler.Host
	tracker sampler.Tracker
	log     *slog.Logger

	// The engine's lock guards these.
	members    []int32 // the processes that the latest search listed, sorted
	searchedAt time.Time
}

// search is one look at /proc.
type search struct {
	from  perf.Time      // a thread that is found asleep, and is not in ran, has been so since then
	all   bool           // otherwise only the processes that no earlier search has listed are looked at
	known []int32        // those that are left out, sorted
	also  []int32        // processes to look at beside the counter's members
	ran   map[int32]bool // the threads that have switched since from; the engine's lock guards it
}

// searchIfDue starts a search after a loss of records. The kernel tells nothing of a process that is moved into a
// cgroup or out of it, so for a cgroup it starts one every second. The engine's lock is held.
func (f *finder) searchIfDue(now time.Time) {
	w := f.waits
	if w.search != nil || w.until != never || now.Sub(f.searchedAt) < time.Second {
		return
	}
	f.searchedAt = now
	maps.DeleteFunc(w.waiters, func(p *procs.Process, _ bool) bool { return p.End != 0 })
	if w.lost || f.def.Options.Cgroup != "" {
		go f.run(f.begin(w.lost))
	}
}

// begin prepares a look at all the counter's processes, or else at those that are new. The engine's lock is held.
func (f *finder) begin(all bool) *search {
	w := f.waits
	w.search, w.lost = &search{from: perf.Now(), all: all, ran: map[int32]bool{}}, false
	if !all {
		w.search.known = f.members
	}
	if f.def.Options.Cgroup == "" {
		for p := range w.waiters {
			w.search.also = append(w.search.also, p.PID)
		}
	}
	return w.search
}

// run carries a search out. The engine's lock is not held.
func (f *finder) run(s *search) {
	defer guard.Recover(f.log)
	members := slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.tracker.Members(), s.also))))
	wanted := slices.DeleteFunc(slices.Clone(members), func(pid int32) bool { return procs.Has(s.known, pid) })
	if !s.all {
		f.host.Scan(wanted)
	}
	stackBytes := 0
	if o := f.def.Effective(); o.Stacks != option.NoStacks && f.host.Settings().JIT == option.On { // jit=off forbids reading memory
		stackBytes = int(o.StackBytes)
	}
	sleepers, cgroupOf := procs.Sleepers(wanted, stackBytes), map[int32]*containers.Labels{}
	defer func() {
		for _, sleeper := range sleepers {
			clear(sleeper.Stack)
		}
	}()
	byPath := map[string]*containers.Labels{}
	for _, sleeper := range sleepers {
		if cgroupOf[sleeper.PID] == nil {
			path := cgroups.PathOf(sleeper.PID)
			if byPath[path] == nil {
				byPath[path] = new(cgroups.Identify(path, sleeper.PID))
			}
			cgroupOf[sleeper.PID] = byPath[path]
		}
	}
	f.host.DoAfterDrain(func() {
		if f.waits.search == s { // otherwise the counter has been stopped meanwhile
			f.waits.search, f.members = nil, members
			f.apply(s, sleepers, cgroupOf)
		}
	})
}

func (f *finder) apply(s *search, sleepers []procs.Sleeper, cgroupOf map[int32]*containers.Labels) {
	w := f.waits
	for tid, open := range w.open {
		if p := open.from.Process; f.def.Options.Cgroup != "" && p.Start < s.from && !procs.Has(f.members, p.PID) {
			delete(w.open, tid) // it has been moved out, so its return to a CPU will not be seen
		}
	}
	unconfirmed := w.unconfirmed
	if s.all {
		w.unconfirmed = map[int32]*wait{} // those not found again are over
	}
	for i := range sleepers {
		if sleeper := &sleepers[i]; !s.ran[sleeper.TID] && w.open[sleeper.TID] == nil {
			f.adopt(sleeper, cgroupOf[sleeper.PID], unconfirmed[sleeper.TID], s.from)
		}
	}
}

// adopt resumes a thread's unconfirmed wait if the thread has not run, and otherwise begins one.
func (f *finder) adopt(sleeper *procs.Sleeper, cgroup *containers.Labels, w *wait, from perf.Time) {
	ws, pipeline := f.waits, f.waits.sink.Pipeline
	if w != nil && w.switches == sleeper.Switches {
		ws.open[sleeper.TID] = w
		ws.count(w, sleeper.Seen)
	} else {
		if ws.lost { // it may have run unseen during the search
			from = sleeper.Seen
		}
		origin, _ := pipeline.OriginOf(&perf.Sample{Time: pipeline.Applied, PID: sleeper.PID, TID: sleeper.TID, CPU: store.NoCPU})
		origin.Time = from
		cgroup.Apply(&origin.Labels)
		w = &wait{from: origin, switches: sleeper.Switches}
		ws.begin(w, &resolve.Sample{Time: sleeper.Seen, Stack: sleeper.Stack, Parked: &sleeper.Parked})
	}
	if ws.lost {
		delete(ws.open, sleeper.TID)
		ws.unconfirmed[sleeper.TID] = w
	}
}
