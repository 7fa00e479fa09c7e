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
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = perf.Time

const (
	// grace keeps an ended process at hand, since a task still runs in the kernel after its exit record.
	grace        = Time(5 * time.Second)
	maxPastJITs  = 128
	repeatWindow = Time(time.Second) // far more than two copies of a record are apart
)

// Process is one run of one program.
type Process struct {
	store.Process
	Code *resolve.Process

	threads  map[int32]string // the live ones' names
	departed departure
	born     Time // its fork, which an exec keeps
	forked   bool // its fork was recorded, and no exec since
	unmapped bool // it has exec'd, and mapped nothing yet
	// wholeFrom is when the mappings were last known in full; 0 for never.
	wholeFrom Time

	threadsChangedAt Time // by the latest record of a start or an exit

	sampled bool
	reading bool
	misread bool // the latest reading failed
	readAt  Time // when /proc was last asked
	owner   ownership
}

// departure remembers the thread that exited last, for its final samples.
type departure struct {
	tid  int32
	name string
}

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

	byPID    map[int32]*Process
	ended    []*Process // oldest first, until their grace is over
	pastJITs []*Process // oldest first
	outside  Process
	lastKey  store.ProcessKey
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
func (t *Table) Tracked(p *Process) bool { return p.wholeFrom >= t.trustedFrom }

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
	p.End = store.Time(at)
	p.Code.Exit()
	t.ended = append(t.ended, p)
	t.observer.Changed(&p.Process)
}

// stranger adds a process of which only the PID is known.
func (t *Table) stranger(pid int32, at Time) *Process {
	p := &Process{
		Process: store.Process{PID: pid, Name: store.UnknownName, Private: true},
		Code:    t.resolver.NewProcess(resolve.PID(pid), 0),
		threads: map[int32]string{},
	}
	t.add(p, at)
	return p
}

// Fork applies a fork record, which is also how a thread starts.
func (t *Table) Fork(task perf.Task, at Time) {
	parent := t.byPID[task.ParentPID]
	name := store.UnknownName
	if parent != nil {
		name = parent.Thread(task.ParentTID)
	}
	known := t.byPID[task.PID]
	switch {
	case task.PID <= 0:
	case task.PID != task.TID:
		if known != nil {
			known.threads[task.TID], known.threadsChangedAt = name, at
		}
	case known != nil && known.forked && known.End == 0 && known.Parent == task.ParentPID && at-known.born < repeatWindow:
	default:
		child := &Process{
			Process: store.Process{PID: task.PID, Parent: task.ParentPID, Name: name, Start: store.Time(at), Private: true},
			threads: map[int32]string{task.TID: name}, born: at, forked: true, owner: t.descent(parent),
		}
		if parent == nil {
			child.Code = t.resolver.NewProcess(resolve.PID(task.PID), resolve.Time(at))
		} else {
			child.Code = parent.Code.Fork(resolve.PID(task.PID), resolve.Time(at))
			child.Program, child.Cmdline, child.UID = parent.Program, parent.Cmdline, parent.UID
			child.wholeFrom = parent.wholeFrom
		}
		t.add(child, at)
	}
}

// Comm applies a record of an exec or of a thread's new name.
func (t *Table) Comm(comm perf.Comm, at Time) {
	p := t.byPID[comm.PID]
	switch {
	case comm.PID <= 0:
	case comm.Exec && (p == nil || !p.unmapped || p.End != 0):
		t.exec(p, comm, at)
	case p != nil:
		p.threads[comm.TID] = comm.Name
		if comm.TID == comm.PID && p.Name != comm.Name {
			p.Name = comm.Name
			t.observer.Changed(&p.Process)
		}
	}
}

func (t *Table) exec(old *Process, comm perf.Comm, at Time) {
	p := &Process{
		Process: store.Process{PID: comm.PID, Name: comm.Name, Start: store.Time(at), Private: true},
		Code:    t.resolver.NewProcess(resolve.PID(comm.PID), resolve.Time(at)),
		threads: map[int32]string{comm.TID: comm.Name}, unmapped: true, wholeFrom: at,
	}
	if old != nil && old.End == 0 {
		p.Parent, p.NSPID, p.UID, p.born = old.Parent, old.NSPID, old.UID, old.born
		p.owner = t.descent(old)
	}
	t.add(p, at)
}

// Map applies an mmap record.
func (t *Table) Map(m perf.Mmap, at Time) {
	if m.PID <= 0 || m.Length == 0 {
		return
	}
	p := t.byPID[m.PID]
	if p == nil {
		p = t.stranger(m.PID, at)
	}
	if p.unmapped { // the kernel maps the program before its loader
		p.unmapped, p.Program = false, strings.TrimSuffix(m.Path, " (deleted)")
		if p.owner.privileged { // so some counter watches it still
			p.wholeFrom = Time(p.Start)
		}
		t.observer.Changed(&p.Process)
	}
	p.Code.Map(resolve.Mapping{
		Start: m.Start, End: m.Start + m.Length, Offset: m.Offset,
		Path: m.Path, BuildID: m.BuildID, Device: m.Device, Inode: m.Inode,
	}, resolve.Time(at))
}

// Exit applies a thread's exit record. A process ends with its last thread.
func (t *Table) Exit(task perf.Task, at Time) {
	p := t.byPID[task.PID]
	if p == nil {
		return
	}
	if p.unmapped {
		// In the midst of an exec that gives privilege, the kernel takes inherited events away and calls that an exit.
		p.owner.privileged, p.wholeFrom = true, 0
		return
	}
	p.threadsChangedAt = at
	if name, live := p.threads[task.TID]; live {
		p.departed = departure{task.TID, name}
		delete(p.threads, task.TID)
	}
	if len(p.threads) == 0 && t.Tracked(p) {
		t.end(p, at)
	}
}

// InExec reports whether the process has begun an exec, and mapped nothing since.
func (p *Process) InExec() bool { return p.unmapped }

// Thread returns a thread's name.
func (p *Process) Thread(tid int32) string {
	if name, live := p.threads[tid]; live {
		return name
	}
	if tid == p.departed.tid {
		return p.departed.name
	}
	return p.Name
}

// HasThread reports whether a thread of the process lives.
func (p *Process) HasThread(tid int32) bool {
	_, live := p.threads[tid]
	return live && p.End == 0
}

// LastThreadToExit returns that thread, or the main one.
func (p *Process) LastThreadToExit() int32 { return cmp.Or(p.departed.tid, p.PID) }

// Sampled returns the process of a sample, and has /proc read for what is not known of it.
func (t *Table) Sampled(pid int32, at Time) *Process {
	p := t.byPID[pid]
	if p == nil {
		p = t.stranger(pid, at)
	}
	p.sampled = true
	// An owner can change, so it is asked again now and then.
	pause := Time(30 * time.Second)
	if !t.Tracked(p) || p.misread {
		pause = Time(100 * time.Millisecond)
	}
	if !p.reading && (p.readAt == 0 || at-p.readAt > pause) {
		t.ask(p, at)
	}
	return p
}

func (t *Table) ask(p *Process, at Time) {
	p.reading, p.readAt = true, at
	t.reader.start(request{process: p, pid: p.PID, layout: !t.Tracked(p), cmdline: true})
}

// Forget drops the processes that ended long enough before the given time. It keeps the latest that had a runtime,
// within a budget, and returns their bytes.
func (t *Table) Forget(now Time, budget int) int {
	expired := 0
	for _, p := range t.ended {
		if now-Time(p.End) < grace {
			break
		}
		expired++
		p.owner.origin = nil
		if t.byPID[p.PID] == p {
			delete(t.byPID, p.PID)
		}
		if p.sampled && p.Code.JIT() != nil {
			t.pastJITs = append(t.pastJITs, p)
		}
	}
	t.ended = slices.Delete(t.ended, 0, expired)
	first, bytes := len(t.pastJITs), 0
	for ; first > max(len(t.pastJITs)-maxPastJITs, 0); first-- {
		size := t.pastJITs[first-1].Code.JIT().Bytes()
		if bytes+size > budget {
			break
		}
		bytes += size
	}
	t.pastJITs = slices.Delete(t.pastJITs, 0, first)
	return bytes
}

// All returns the live processes, those that ended lately, and some earlier ones that had a runtime. Of those with one
// PID, the newest comes last.
func (t *Table) All() iter.Seq[*Process] {
	return func(yield func(*Process) bool) {
		for _, p := range slices.Concat(t.pastJITs, t.ended) {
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

// HasSamples reports whether any counter has sampled the process.
func (p *Process) HasSamples() bool { return p.sampled }
