// Package ingest is the way of a sample from its record to a store: it finds the sample's process and labels, has its
// stack unwound, and adds it to its counter's recording.
//
// A [Pipeline] is what all counters share, and a [Sink] is one counter's end of it. Both are for one goroutine at a
// time, which the engine's lock sees to, and neither blocks.
package ingest

import (
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = perf.Time

// Pipeline is the state of the machine at the time of the record in hand.
type Pipeline struct {
	Resolver  *resolve.Resolver
	Processes *procs.Table
	Cgroups   *cgroups.Names
	Clock     WallClock
	Activity  pace.Activity
	// Applied is the time up to which the present or latest drain applies records.
	Applied Time

	seesAll    bool            // otherwise pid 0 is a process outside our namespace, not the idle task
	gaps       []gap           // that the records have not reached yet
	lastExit   map[int32]int32 // by CPU, the process of the last thread to exit there
	unlabelled unlabelled
	stack      resolve.Stack // reused, so that the hot path allocates nothing
	writer     storeWriter
}

// gap is a time for which records of processes may be missing.
type gap struct{ from, to Time }

// Config is how a Pipeline is set up.
type Config struct {
	DebugDirs []string
	Log       *slog.Logger
	Hierarchy cgroups.Hierarchy
	Capturer  jit.Capturer
	// Recordings yields all that anybody may still read. They are told of names and facts that come late.
	Recordings iter.Seq[*Recording]
}

// New returns a pipeline that knows no process.
func New(config Config) *Pipeline {
	p := &Pipeline{
		Cgroups: cgroups.NewNames(config.Hierarchy), Clock: WallClock{Now: time.Now}, seesAll: procs.SeesAll(), lastExit: map[int32]int32{},
	}
	updates := lateUpdates{config.Recordings, &p.unlabelled}
	p.Resolver = resolve.New(resolve.Config{DebugDirs: config.DebugDirs, Log: config.Log, Changes: updates, Capturer: config.Capturer})
	p.Processes = procs.NewTable(p.Resolver, updates)
	return p
}

// Close closes the files of all processes, and ends the background work.
func (p *Pipeline) Close() {
	for process := range p.Processes.All() {
		process.Code.Exit()
	}
	p.Resolver.Deliver()
	p.Resolver.Close()
}

// AddGap says that records of processes may be missing between two times.
func (p *Pipeline) AddGap(from, to Time) { p.gaps = append(p.gaps, gap{from, to}) }

// NoteExit says that a thread of a process has exited on a CPU, where its last samples will carry no ids.
func (p *Pipeline) NoteExit(cpu, pid int32) { p.lastExit[cpu] = pid }

// BeginDrain takes in what other goroutines have read of processes and cgroups.
func (p *Pipeline) BeginDrain(until Time) {
	p.Applied = until
	p.Processes.Collect()
	p.Cgroups.Collect()
}

// Advance brings the process table up to a time, with all that does not come as a record.
func (p *Pipeline) Advance(to Time) {
	if len(p.gaps) > 0 {
		p.gaps = slices.DeleteFunc(p.gaps, func(g gap) bool {
			if g.from < to {
				p.Processes.Distrust(g.to)
			}
			return g.from < to
		})
	}
	p.Processes.Advance(to)
}

// Deliver stores the samples whose names or labels have come meanwhile, and starts work on those just deferred.
func (p *Pipeline) Deliver() {
	p.Resolver.Deliver()
	p.unlabelled.release(&p.writer, p.Applied)
}

// Waiting reports whether a sample taken up to the given time has yet to reach its store.
func (p *Pipeline) Waiting(until Time) bool {
	return p.Resolver.Waiting(until) || p.unlabelled.has(until)
}

// Dormant reports whether nothing can change but by a record.
func (p *Pipeline) Dormant() bool { return !p.Resolver.Busy() && len(p.unlabelled.samples) == 0 }

// Origin is all of a sample but its stack and its weight.
type Origin struct {
	Time     Time
	Process  *procs.Process
	TID, CPU int32
	Labels   label.Values

	cgroup *cgroups.Lookup   // set if the cgroup's labels are still to be found
	thread *procs.NameLookup // likewise for the thread's name
	birth  store.Birth       // of a gauge's sample
}

// OriginOf finds a sample's process, and gives each label its value. It returns false for the idle task.
func (p *Pipeline) OriginOf(raw *perf.Sample) (Origin, bool) {
	from, pid := Origin{Time: raw.Time, TID: raw.TID, CPU: raw.CPU}, raw.PID
	if pid < 0 { // the task is exiting, and has given up its ids
		pid = p.lastExit[raw.CPU]
	}
	if pid == 0 {
		from.Process, from.TID = p.Processes.Outside(), 0
		for l := range from.Labels {
			from.Labels[l] = store.OutsideName
		}
		return from, !p.seesAll // the kernel leaves the idle task out only for clocks
	}
	if from.Process = p.Processes.Sampled(pid, raw.Time); from.TID <= 0 {
		from.TID = from.Process.LastThreadToExit()
	}
	from.Labels[label.Thread], from.thread = from.Process.FullThreadName(from.TID, raw.Time)
	if raw.Cgroup != 0 {
		from.cgroup = p.Cgroups.Label(&from.Labels, raw.Cgroup, from.Process, raw.Time)
	}
	return from, true
}
