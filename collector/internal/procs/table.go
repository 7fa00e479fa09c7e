// Package procs keeps the table of processes as it was at the time of the record in hand.
//
// The kernel's fork, exec, mmap and exit records keep a process up to date. What they cannot tell comes from /proc:
// all about a process that is older than the counter or whose records were lost, and the owner and command line of
// any. Reading /proc can block and shows a later moment, so it is done by other goroutines, and each reading is
// applied when the records have caught up with it.
//
// Several counters may report the same event, one straight after the other, so every record can be applied twice.
package procs

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = perf.Time

const (
	// grace is how long an ended process is kept, since a task still runs in the kernel after its exit record.
	grace         = Time(5 * time.Second)
	maxExitedJITs = 128
)

// Observer hears of changes to processes.
type Observer interface {
	// Born says that a process now holds its PID.
	Born(*store.Process)
	Changed(*store.Process)
}

// Table is the processes. It is for one goroutine at a time.
type Table struct {
	resolver *resolve.Resolver
	observer Observer
	reader   reader

	byPID      map[int32]*Process
	ended      []*Process // oldest first, until their grace is over
	exitedJITs []*Process // oldest first
	outside    Process
	lastKey    store.ProcessKey
	// trustedFrom is the end of the latest gap in the records. Mappings not known in full since then are in doubt.
	trustedFrom Time
	due         []reading // by time
}

// NewTable returns an empty table.
func NewTable(resolver *resolve.Resolver, observer Observer) *Table {
	t := &Table{resolver: resolver, observer: observer, byPID: map[int32]*Process{}, lastKey: 1, trustedFrom: 1}
	t.outside.Process = store.Process{Key: 1, Name: store.OutsideName, Outside: true, Private: true}
	t.reader.init()
	return t
}

// Outside stands for all processes that have no PID in our namespace.
func (t *Table) Outside() *Process { return &t.outside }

// Find returns the latest holder of a PID, or nil.
func (t *Table) Find(pid int32) *Process { return t.byPID[pid] }

// Tracked reports whether the process's mappings are known.
func (t *Table) Tracked(p *Process) bool { return p.mappingsKnownAt >= t.trustedFrom }

// Distrust says that records may be missing up to the given time.
func (t *Table) Distrust(until Time) { t.trustedFrom = max(t.trustedFrom, until) }

// add makes p the holder of its PID.
func (t *Table) add(p *Process, at Time) {
	if old := t.byPID[p.PID]; old != nil {
		t.end(old, at)
	}
	t.lastKey++
	p.Key = t.lastKey
	p.Code.OnHint = func(hint string) {
		p.Hint = hint
		t.observer.Changed(&p.Process)
	}
	if parent := t.byPID[p.Parent]; parent != nil {
		p.Code.Ancestors[0] = resolve.PID(parent.PID)
		copy(p.Code.Ancestors[1:], parent.Code.Ancestors[:])
	}
	t.byPID[p.PID] = p
	t.observer.Born(&p.Process)
}

func (t *Table) end(p *Process, at Time) {
	if p.End != 0 {
		return
	}
	p.End = at
	p.Code.Exit()
	t.ended = append(t.ended, p)
	t.observer.Changed(&p.Process)
}

// addUnknown adds a process of which only the PID is known.
func (t *Table) addUnknown(pid int32, at Time) *Process {
	p := &Process{
		Process: store.Process{PID: pid, Name: store.UnknownName, Private: true},
		Code:    t.resolver.NewProcess(resolve.PID(pid), 0),
		threads: map[int32]string{},
	}
	t.add(p, at)
	return p
}

// Sampled returns the process of a sample, and has /proc read for what is not known of it.
func (t *Table) Sampled(pid int32, at Time) *Process {
	p := t.byPID[pid]
	if p == nil {
		p = t.addUnknown(pid, at)
	}
	p.sampled = true
	// An owner or a title can change, mostly soon after the start, so /proc is read again at growing intervals.
	pause := min(max(p.readAt-p.firstReadAt, Time(time.Second)), Time(30*time.Second))
	if !t.Tracked(p) || p.readFailed {
		pause = Time(100 * time.Millisecond)
	}
	if !p.reading && (p.readAt == 0 || at-p.readAt > pause) {
		t.ask(p, at)
	}
	return p
}

// Reread has /proc read again for the live processes that have samples. No record tells of a new title.
func (t *Table) Reread(at Time) {
	for _, p := range t.byPID {
		if p.sampled && p.End == 0 && !p.reading && t.Tracked(p) {
			t.ask(p, at)
		}
	}
}

func (t *Table) ask(p *Process, at Time) {
	p.reading, p.readAt, p.firstReadAt = true, at, cmp.Or(p.firstReadAt, at)
	t.reader.start(request{process: p, pid: p.PID, layout: !t.Tracked(p), cmdline: true})
}

// Forget drops the processes that ended long enough before the given time. It keeps the latest that had a runtime,
// within a budget, and returns their bytes.
func (t *Table) Forget(now Time, budget int) int {
	t.releaseGone(now)
	expired := 0
	for _, p := range t.ended {
		if now-p.End < grace {
			break
		}
		expired++
		p.owner.origin = nil
		p.Code.Release()
		if t.byPID[p.PID] == p {
			delete(t.byPID, p.PID)
		}
		if p.sampled && p.Code.JIT() != nil {
			t.exitedJITs = append(t.exitedJITs, p)
		}
	}
	t.ended = slices.Delete(t.ended, 0, expired)
	first, bytes := len(t.exitedJITs), 0
	for ; first > max(len(t.exitedJITs)-maxExitedJITs, 0); first-- {
		size := t.exitedJITs[first-1].Code.JIT().Bytes()
		if bytes+size > budget {
			break
		}
		bytes += size
	}
	t.exitedJITs = slices.Delete(t.exitedJITs, 0, first)
	return bytes
}

// releaseGone frees the mappings of the ended processes that can have no more samples, which is mostly long before their
// grace is over.
func (t *Table) releaseGone(now Time) {
	for _, p := range t.ended {
		switch {
		case t.byPID[p.PID] != p, p.goneAt != 0 && p.goneAt < now:
			p.Code.Release()
		case p.goneAt == 0 && IsFree(p.PID):
			p.goneAt = perf.Now()
		}
	}
}

// All returns the live processes, those that ended lately, and some earlier ones that had a runtime. Of those with one
// PID, the newest comes last.
func (t *Table) All() iter.Seq[*Process] {
	return func(yield func(*Process) bool) {
		for _, p := range slices.Concat(t.exitedJITs, t.ended) {
			if !yield(p) {
				return
			}
		}
		for _, p := range t.byPID {
			if p.End == 0 && !yield(p) {
				return
			}
		}
	}
}
