package procs

import (
	"cmp"
	"time"

	"github.com/proffs/proffs/jit"
)

const (
	// renameLag is how long a runtime may take, once it has renamed a thread, to tell the kernel. It may be preempted meanwhile.
	renameLag = Time(25 * time.Millisecond)
	// rereadName is how soon a name is read again. The kernel is not told when one thread renames another.
	rereadName = Time(time.Second)
	// firstRetry is the same for a thread that had no name. It doubles, since most such threads never get one.
	firstRetry = Time(20 * time.Millisecond)
)

// NameLookup is a request for the name that a runtime has for a thread. The name is read after the samples that wait
// for it were taken, so it is theirs only if the records up to then show no rename.
type NameLookup struct {
	name      string
	readAt    Time // 0 until then
	renamedAt Time // 0 unless the thread has been since the request
}

// Name returns "" if the kernel's name must do. applied is the time up to which records have been applied.
func (l *NameLookup) Name(applied Time) (name string, done bool) {
	switch {
	case l.renamedAt != 0 && (l.readAt == 0 || l.renamedAt <= l.readAt+renameLag):
		return "", true
	case l.readAt == 0 || applied < l.readAt+renameLag:
		return "", false
	}
	return l.name, true
}

// fullName is what is known of a thread's name since the kernel last told of one.
type fullName struct {
	name              string
	lookup            *NameLookup
	firstAsk, askedAt Time
}

// FullThreadName returns the name of a thread that was sampled at a time, which its runtime may keep longer than the
// kernel does. Until the first lookup is done, it returns that too, which has the last word.
func (p *Process) FullThreadName(tid int32, at Time) (string, *NameLookup) {
	comm := p.Thread(tid)
	if !p.Code.NamesThreads() || !p.HasThread(tid) {
		return comm, nil
	}
	known := p.fullNames[tid]
	if known == nil {
		if p.fullNames == nil {
			p.fullNames = map[int32]*fullName{}
		}
		known = &fullName{firstAsk: at}
		p.fullNames[tid] = known
	}
	if known.lookup != nil {
		if name, done := known.lookup.Name(at); done {
			known.name, known.lookup = cmp.Or(name, known.name), nil
		}
	}
	pause := rereadName
	if known.name == "" {
		pause = max(firstRetry, known.askedAt-known.firstAsk)
	}
	if known.lookup == nil && (known.askedAt == 0 || at >= known.askedAt+pause) {
		lookup := new(NameLookup)
		known.lookup, known.askedAt = lookup, at
		p.Code.ThreadName(jit.Thread{TID: tid, Comm: comm}, func(name string, readAt jit.Time) { lookup.name, lookup.readAt = name, readAt })
	}
	if known.askedAt != known.firstAsk {
		return cmp.Or(known.name, comm), nil
	}
	return cmp.Or(known.name, comm), known.lookup
}

// renameThread applies the name of a record.
func (p *Process) renameThread(tid int32, comm string, at Time) {
	p.threads[tid] = comm
	if known := p.fullNames[tid]; known != nil && known.lookup != nil {
		known.lookup.renamedAt = at
	}
	delete(p.fullNames, tid)
}

// endThread keeps the name of a thread that has exited, for its last samples.
func (p *Process) endThread(tid int32, comm string) {
	p.lastExited = exitedThread{tid, comm}
	if known := p.fullNames[tid]; known != nil {
		p.lastExited.name = cmp.Or(known.name, comm)
	}
	delete(p.threads, tid)
	delete(p.fullNames, tid)
}
