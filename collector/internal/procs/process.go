package procs

import (
	"cmp"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// Process is one run of one program.
type Process struct {
	store.Process
	Code *resolve.Process

	threads    map[int32]string // the live ones' names
	fullNames  map[int32]*fullName
	lastExited exitedThread
	born       Time // its fork, which an exec keeps
	forked     bool // its fork was recorded, and no exec since
	inExec     bool // it has exec'd, and mapped nothing yet
	// mappingsKnownAt is when the mappings were last known in full, from /proc or an exec; 0 for never.
	mappingsKnownAt Time

	threadsChangedAt Time // by the latest record of a start or an exit
	goneAt           Time // when its PID was first seen to be free

	sampled     bool
	reading     bool
	readFailed  bool // the latest reading failed
	readAt      Time // when /proc was last asked
	firstReadAt Time
	owner       ownership
}

// exitedThread remembers the thread that exited last, for its final samples.
type exitedThread struct {
	tid  int32
	name string
}

// InExec reports whether the process has begun an exec, and mapped nothing since.
func (p *Process) InExec() bool { return p.inExec }

// Thread returns the kernel's name for a thread.
func (p *Process) Thread(tid int32) string {
	if name, live := p.threads[tid]; live {
		return name
	}
	if tid == p.lastExited.tid {
		return p.lastExited.name
	}
	return p.Name
}

// HasThread reports whether a thread of the process lives.
func (p *Process) HasThread(tid int32) bool {
	_, live := p.threads[tid]
	return live && p.End == 0
}

// LastThreadToExit returns that thread, or the main one.
func (p *Process) LastThreadToExit() int32 { return cmp.Or(p.lastExited.tid, p.PID) }

// HasSamples reports whether any counter has sampled the process.
func (p *Process) HasSamples() bool { return p.sampled }
