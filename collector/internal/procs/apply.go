package procs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// birthTolerance is how far a start time in /proc, which is in ticks, may be from the time of the fork record.
const birthTolerance = Time(200 * time.Millisecond)

// Collect takes in the readings that have been finished. Advance then applies each at its time.
func (t *Table) Collect() {
	if finished := t.reader.take(); len(finished) > 0 {
		t.due = append(t.due, finished...)
		slices.SortStableFunc(t.due, func(a, b reading) int { return cmp.Compare(a.to, b.to) })
	}
}

// Advance applies the readings that were finished by the given time, up to which all records have been applied.
func (t *Table) Advance(now Time) {
	for len(t.due) > 0 && t.due[0].to <= now {
		t.apply(&t.due[0])
		t.due[0] = reading{}
		t.due = t.due[1:]
	}
}

// Reading reports whether a reading that was asked for by the given time is still to be applied, other than one that hangs.
func (t *Table) Reading(askedBy Time) bool {
	return t.reader.busy(askedBy) || (len(t.due) > 0 && t.due[0].from <= askedBy)
}

func (t *Table) apply(r *reading) {
	if r.distrust {
		t.Distrust(r.from)
		return
	}
	p := t.byPID[r.pid]
	if r.process != nil {
		r.process.reading = false
		defer t.resolveOwners(r.process, r.to)
		if r.process != p || (r.gone && p.End != 0) {
			return
		}
	}
	switch {
	case p != nil && (p.Start >= r.from || p.End >= r.from) && r.process == nil:
		return // the records already show a later state than the reading does
	case r.gone:
		if p != nil {
			t.end(p, r.to)
		}
		return
	case r.failed:
		if r.process != nil {
			r.process.readFailed = true
		}
		return
	case p == nil || (r.layout && !t.Tracked(p) && !p.isSameAs(r)):
		p = &Process{
			Process: store.Process{PID: r.pid, Parent: r.ppid, Name: r.name, Start: r.born},
			Code:    t.resolver.NewProcess(resolve.PID(r.pid), r.born),
			threads: map[int32]string{},
		}
		t.add(p, r.from)
	}
	t.update(p, r)
}

// isSameAs reports whether a process that has gone untracked is the one that /proc shows, with no exec or reuse between.
func (p *Process) isSameAs(r *reading) bool {
	sameBirth := p.born == 0 || max(p.born-r.born, r.born-p.born) < birthTolerance
	return sameBirth && (p.Program == "" || p.Program == r.exe) && (p.End == 0 || p.End >= r.from)
}

func (t *Table) update(p *Process, r *reading) {
	p.readFailed = false
	if r.hasMemory || r.uid == 0 { // for a task with no memory, /proc does not tell whether its user may inspect it
		p.setOwner(r.uid, r.private)
	}
	p.NSPID = r.nsPID
	p.Parent, p.born = cmp.Or(p.Parent, r.ppid), cmp.Or(p.born, r.born)
	p.Start, p.Cmdline = cmp.Or(p.Start, r.born), cmp.Or(r.arguments, p.Cmdline)
	if r.layout && !t.Tracked(p) && p.End == 0 {
		p.Name, p.Program, p.inExec = r.name, r.exe, false
		if p.threadsChangedAt < r.from { // the list is whole, so any others exited unseen
			clear(p.threads)
			clear(p.fullNames)
		}
		maps.Copy(p.threads, r.threads)
		if r.hasMappings {
			p.Code.Adopt(r.mappings, r.from)
			p.mappingsKnownAt = r.from
		}
	}
	t.observer.Changed(&p.Process)
}

// Sweep looks for processes whose exit was not recorded, because no counter covered them or records were lost.
func (t *Table) Sweep() {
	var live []int32
	for pid, p := range t.byPID {
		if p.End == 0 {
			live = append(live, pid)
		}
	}
	t.reader.findGone(live)
}

// Scan reads the given processes from /proc, so that they are known before their first sample. It blocks, and may
// be called from any goroutine.
func (t *Table) Scan(pids []int32) { t.reader.add(scan(pids)...) }

// Rescan is Scan together with Distrust. Both take effect at one moment, so the given processes stay trusted throughout.
func (t *Table) Rescan(pids []int32) {
	from := perf.Now()
	readings := scan(pids)
	to := perf.Now()
	for i := range readings {
		readings[i].to = to
	}
	t.reader.add(append([]reading{{from: from, to: to, distrust: true}}, readings...)...)
}
