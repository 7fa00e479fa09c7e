package resolve

import (
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/generated"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/lookup"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/rights"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/space"
	"github.com/proffs/proffs/resolve/internal/worker"
)

// processBytes is about what a process takes without its mappings, here and in its caller's table.
const processBytes = 2 << 10

// Process is one run of one program: an exec makes a new one.
type Process struct {
	resolver     *Resolver
	space        space.Editor
	counted      int // the bytes of its own mappings
	code         lookup.Process
	view         lookup.View // kept here so that Resolve allocates nothing
	worker       *worker.Worker
	sampled      bool
	exited       bool
	released     bool
	remapped     bool // it is in Resolver.remapped
	namesThreads bool

	// Ancestors is set before the first sample, if at all.
	Ancestors Ancestors
	// OnHint, if set, is told during Deliver which flag would give the process's runtime names.
	OnHint func(hint string)
}

// Ancestors is a process's parent, that one's parent, and so on; 0 where unknown.
type Ancestors [6]PID

// ReadMappings returns a process's executable mappings, from /proc. It may block, and may be called from any goroutine.
func ReadMappings(pid PID) ([]Mapping, error) { return procmaps.Read(pid) }

// NewProcess returns a process with nothing mapped.
func (r *Resolver) NewProcess(pid PID, start Time) *Process {
	p := &Process{resolver: r}
	r.processBytes += processBytes
	follower := generated.NewFollower(r.runtimes, jit.Target{PID: pid, Start: start, Capturer: r.runtimes.Capturer}, func(hint string) {
		if p.OnHint != nil {
			p.OnHint(hint)
		}
	})
	p.code = lookup.Process{
		PID: pid, Ancestors: (*[6]PID)(&p.Ancestors), Follower: follower,
		User:   rights.NewProcess(pid),
		Copies: r.copies, Images: r.images, Kernel: r.kernel, Markers: r.markers,
	}
	p.worker = r.queue.NewWorker(&p.code)
	return p
}

// Fork returns a child that has p's mappings.
func (p *Process) Fork(pid PID, at Time) *Process {
	child := p.resolver.NewProcess(pid, at)
	child.space = p.space.Freeze().Edit()
	child.code.Moves.Inherit(&p.code.Moves)
	return child
}

// Map records an mmap made at the given time.
func (p *Process) Map(m Mapping, at Time) {
	mapped := space.NewMapping(p.resolver.images, m, at)
	if mapped.Image == nil {
		if p.space.HasFileCode(m.Start, m.End) {
			mapped.Copy = new(space.Copy)
		} else if old := p.space.Find(m.Start); old != nil && old.End >= m.End {
			return // a JIT toggling the protection of its own memory, which some do for each function
		} else {
			p.code.Moves.Made(mapped)
		}
	}
	p.space.NoteReplaced(mapped, p.code.PID)
	before := p.space.Bytes()
	p.space.Map(mapped)
	p.count(max(p.counted+p.space.Bytes()-before, 0)) // what a fork inherited is counted for its parent
	p.detectRuntime(&mapped)
}

func (p *Process) count(bytes int) {
	if !p.exited { // a record may come after the exit of a process that was taken for gone
		p.resolver.processBytes += bytes - p.counted
		p.counted = bytes
	}
}

// SetOwner says which user will see the process's samples, so that they get no name from a file that is closed to that
// user. It returns false if some already have one, and must then be hidden from the user.
func (p *Process) SetOwner(uid uint32) (allowed bool) { return p.code.User.SetOwner(uid) }

// Adopt replaces the mappings with those that /proc showed, in order of address, to a read that began at the given
// time. Mappings recorded since then are newer, and stay.
func (p *Process) Adopt(maps []Mapping, readFrom Time) {
	p.space = p.space.Reread(p.resolver.images, maps, readFrom).Edit()
	p.count(p.space.Bytes()) // it shares none with its parent now
	for m := range p.space.All() {
		p.detectRuntime(m)
	}
}

// detectRuntime starts to follow a runtime before its first sample: some sources can tell that an address was reused
// only if they saw what was there before.
func (p *Process) detectRuntime(m *space.Mapping) {
	if !jit.Detect(m.ForJIT()) {
		return
	}
	p.namesThreads = p.namesThreads || jit.NamesThreads(m.ForJIT())
	if r := p.resolver; !p.HasRuntime() {
		p.follow()
	} else if !p.remapped {
		p.remapped, r.remapped = true, append(r.remapped, p)
	}
}

func (p *Process) follow() {
	p.remapped = false
	p.resolver.queue.Follow(p.worker, p.space.Freeze())
}

// NamesThreads reports whether the process has a runtime that ThreadName can ask.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) NamesThreads() bool { return p.namesThreads }

// ThreadName asks the runtime for a thread's name, which is "" if it has none. done is called at once or from a later Deliver.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) ThreadName(thread jit.Thread, done func(name string, readAt Time)) {
	p.resolver.queue.ThreadName(p.worker, p.space.Freeze(), thread, done)
}

// noteSample hands on the ancestors, which are final by the first sample.
func (p *Process) noteSample() {
	if !p.sampled {
		p.sampled = true
		p.code.User.SetAncestors(p.Ancestors)
	}
}

// Resolve unwinds a sample into stack, reusing its memory. It returns false if the sample needs Defer.
func (p *Process) Resolve(sample *Sample, stack *Stack) bool {
	p.noteSample()
	p.view.Reset(&p.code, p.space.Space, sample.Time, images.NoWait)
	walker := p.view.Walker(sample, stack)
	return walker.Walk()
}

// Defer takes a sample that Resolve could not finish. It copies what it needs, and calls done from a later Deliver or
// Expire, or at once if too much is waiting. The Stack is valid only during the call.
func (p *Process) Defer(sample *Sample, done func(*Stack)) {
	p.noteSample()
	p.resolver.queue.Defer(p.worker, p.space.Freeze(), sample, done)
}

// Refresh has the process's runtime read again, so that late records name their samples. It returns a function that
// reports when the next Deliver will have them, or nil if there is nothing to wait for.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Refresh() (finished func() bool) {
	if p.released {
		return nil
	}
	return p.resolver.queue.Refresh(p.worker, p.space.Freeze())
}

// Exit says that the process has exited or exec'd. Its files are closed once its waiting samples are done.
func (p *Process) Exit() {
	p.count(-processBytes)
	p.exited = true
	p.resolver.queue.Exit(p.worker, p.space.Freeze())
}

// Release drops the mappings of a process that has exited, once no more of its samples can come. It does nothing while the
// process's worker is busy.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Release() {
	if !p.released && p.worker.Idle() {
		p.space, p.view, p.released = space.Editor{}, lookup.View{}, true
	}
}

// JIT returns the process's runtime, or nil if none has been seen. It may be called from any goroutine, and only
// Report, Hurried, Code, Loads and Bytes may be used.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) JIT() *jit.Process { return p.code.Follower.Process() }

// Calm reports whether the process has a runtime whose code can wait some tenths of a second to be named.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Calm() bool { return p.code.Follower.CanWait() }

// HasRuntime reports whether the process has shown a sign of one, whether or not it may be read.
func (p *Process) HasRuntime() bool { return p.worker.HasRuntime() }

// JITProblem says why the process's runtime is no longer read, or is "". It may be called from any goroutine.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) JITProblem() string {
	if p.code.Follower.TooLarge() {
		return sites.JITTooLargeHint
	}
	return ""
}
