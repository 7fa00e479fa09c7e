package procs

import (
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// repeatWindow tells a record that a second counter has reported too from a new one with the same PID.
const repeatWindow = Time(time.Second)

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
			Process: store.Process{PID: task.PID, Parent: task.ParentPID, Name: name, Start: at, Private: true},
			threads: map[int32]string{task.TID: name}, born: at, forked: true, owner: t.ownershipFrom(parent),
		}
		if parent == nil {
			child.Code = t.resolver.NewProcess(resolve.PID(task.PID), at)
		} else {
			child.Code = parent.Code.Fork(resolve.PID(task.PID), at)
			child.Program, child.Cmdline, child.UID = parent.Program, parent.Cmdline, parent.UID
			child.mappingsKnownAt = parent.mappingsKnownAt
		}
		t.add(child, at)
	}
}

// Comm applies a record of an exec or of a thread's new name.
func (t *Table) Comm(comm perf.Comm, at Time) {
	p := t.byPID[comm.PID]
	switch {
	case comm.PID <= 0:
	case comm.Exec && (p == nil || !p.inExec || p.End != 0):
		t.exec(p, comm, at)
	case p != nil:
		p.renameThread(comm.TID, comm.Name, at)
		if comm.TID == comm.PID && p.Name != comm.Name {
			p.Name = comm.Name
			t.observer.Changed(&p.Process)
		}
	}
}

func (t *Table) exec(old *Process, comm perf.Comm, at Time) {
	p := &Process{
		Process: store.Process{PID: comm.PID, Name: comm.Name, Start: at, Private: true},
		Code:    t.resolver.NewProcess(resolve.PID(comm.PID), at),
		threads: map[int32]string{comm.TID: comm.Name}, inExec: true, mappingsKnownAt: at,
	}
	if old != nil && old.End == 0 {
		p.Parent, p.NSPID, p.UID, p.born = old.Parent, old.NSPID, old.UID, old.born
		p.owner = t.ownershipFrom(old)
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
		p = t.addUnknown(m.PID, at)
	}
	if p.inExec { // the kernel maps the program before its loader
		p.inExec, p.Program = false, strings.TrimSuffix(m.Path, " (deleted)")
		if p.owner.privileged { // since this record has come, some counter still tracks it
			p.mappingsKnownAt = p.Start
		}
		t.observer.Changed(&p.Process)
	}
	p.Code.Map(resolve.Mapping{
		Start: m.Start, End: m.Start + m.Length, Offset: m.Offset,
		Path: m.Path, Device: m.Device, Inode: m.Inode, Generation: m.Generation,
	}, at)
}

// Exit applies a thread's exit record. A process ends with its last thread.
func (t *Table) Exit(task perf.Task, at Time) {
	p := t.byPID[task.PID]
	if p == nil {
		return
	}
	if p.inExec {
		// During an exec that gives privilege, the kernel takes inherited events away and reports that as an exit.
		p.owner.privileged, p.mappingsKnownAt = true, 0
		return
	}
	p.threadsChangedAt = at
	if name, live := p.threads[task.TID]; live {
		p.endThread(task.TID, name)
	}
	if len(p.threads) == 0 && t.Tracked(p) {
		t.end(p, at)
	}
}
