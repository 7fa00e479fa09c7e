package jit

import (
	"cmp"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
	"github.com/proffs/proffs/jit/internal/frame"
	"github.com/proffs/proffs/jit/internal/jitsym"
)

// Process is the generated code of one process. Refresh, Step, Claim, Splice, Names, Trim and Close may block, and are called
// by one goroutine at a time. Report, Hurried, Code, Loads and Bytes may be called from any goroutine, after Close too,
// and never wait for I/O.
type Process struct {
	target     Target
	runtimes   []code.Runtime
	attached   []code.Source // by index in runtimes; nil until that runtime is detected
	seen       code.Mappings // those of the last Refresh
	frames     *frame.Reader // nil after Close
	frameBytes atomic.Int64  // of frames, as of the last Trim
	unknown    *Name
	missed     bool // the most trusted source has failed to name a frame
	refreshed  bool
	exited     bool
	closed     bool
	found      atomic.Pointer[findings]

	hasGenerated, programSeen bool // see attachLinked
}

// findings is what the mappings have shown so far. It is immutable.
type findings struct {
	sources []code.Source // the most trusted first
	host    jitsym.Runtime
}

// Watch starts to follow a process. It does no I/O.
func Watch(t Target) *Process {
	return watch(t, runtimes)
}

func watch(t Target, runtimes []code.Runtime) *Process {
	p := &Process{
		target:   t,
		runtimes: runtimes,
		attached: make([]code.Source, len(runtimes)),
		seen:     code.MappingList{},
		frames:   frame.NewReader(t.PID),
	}
	p.found.Store(&findings{})
	p.explainUnknown()
	return p
}

// Refresh catches up with the runtime. Call it when Detect first fires, before each batch of samples (all taken before
// the call), before a query, and once after the process exits or execs. It reports whether provisional names may have
// changed, and how soon to call again if no batch comes (0 for no need).
func (p *Process) Refresh(maps []Mapping, exited bool) (late bool, again time.Duration) {
	return p.CatchUp(code.MappingList(slices.Clone(maps)), exited)
}

// CatchUp is Refresh for a caller that can tell which mappings are new. Its cost does not grow with the others.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) CatchUp(maps Mappings, exited bool) (late bool, again time.Duration) {
	if p.closed {
		return false, 0
	}
	// An exiting process shows no mappings, and its last samples need those that it had.
	if added := oneOfEachRun(maps.AddedSince(p.seen)); len(added) > 0 {
		p.seen = maps
		p.detect(added)
	}
	p.frames.BeginBatch()
	if exited {
		p.exited = true
		p.frames.Exited()
	}
	sources := p.found.Load().sources
	for i, source := range sources {
		if i == 1 && p.needsOnly(sources[0]) {
			break
		}
		changed, soon := source.Refresh(p.seen, p.exited)
		late = late || changed
		if soon > 0 && (again == 0 || soon < again) {
			again = soon
		}
	}
	p.refreshed = true
	p.explainUnknown()
	return late, again
}

// needsOnly reports whether the most trusted source has named every frame, so that the others' files need not be read. One
// that only splices names no generated code. The others then get a first call, to be ready for a file that is written at exit.
func (p *Process) needsOnly(first code.Source) bool {
	if p.missed || !p.Calm() {
		return false
	}
	return !first.Status().OnlySplices || !p.hasGenerated && p.refreshed && !p.exited
}

// oneOfEachRun lists mappings, but only the first of anonymous ones in a row. The others tell a runtime no more, and the
// child of a fork may begin with thousands.
func oneOfEachRun(maps iter.Seq[Mapping]) (list []Mapping) {
	for m := range maps {
		if m.Path != "" || len(list) == 0 || list[len(list)-1].Path != "" {
			list = append(list, m)
		}
	}
	return list
}

func (p *Process) detect(added []Mapping) {
	p.attachLinked(added)
	found := findings{host: p.found.Load().host}
	for i, runtime := range p.runtimes {
		if p.attached[i] == nil && slices.ContainsFunc(added, runtime.Detect) {
			p.attached[i] = runtime.Attach(p.target)
		}
		if p.attached[i] != nil {
			found.sources = append(found.sources, p.attached[i])
		}
	}
	for _, m := range added {
		// The longer name has the version: libpython3.11.so says more than the python3 that loads it.
		if host, ok := jitsym.Recognise(m); ok && len(host.Name) > len(found.host.Name) {
			found.host = host
		}
	}
	p.found.Store(&found)
}

// explainUnknown chooses the hint for code that no source knows.
func (p *Process) explainUnknown() {
	var hint string
	switch report := p.reportOnNames(); {
	case len(report.Problems) > 0:
		hint = "some generated code has no name: " + report.Problems[0]
	case report.Source != noSource:
		hint = cmp.Or(p.found.Load().sources[0].Status().Unnamed,
			"some generated code has no name: its runtime has not announced it yet, or it was inherited through a fork")
	case report.Hint != "":
		hint = report.Hint
	default:
		hint = "generated code has no names: start its runtime so that it writes a jitdump or /tmp/perf-PID.map"
	}
	if p.unknown == nil || p.unknown.Hint != hint {
		p.unknown = code.Marked(code.Unknown, hint)
	}
}

// Step names the frame at a cursor whose PC is outside every ELF image, and says how to reach its caller. The Name is
// never nil: it may be [unknown] or [ambiguous], with a hint.
func (p *Process) Step(c *Cursor) Step {
	found := p.found.Load()
	provisional := false
	for _, source := range found.sources {
		step, function, ok := stepIn(source, c)
		provisional = provisional || step.Provisional
		if ok {
			step.Provisional = provisional
			if step.Unwind == ByFramePointer {
				step.Unwind = p.readFrame(c, function, found.host.Kind)
			}
			return step
		}
		p.missed = true
	}
	// A file may yet appear, for as long as the process lives.
	return Step{Name: p.unknown, Provisional: !p.exited, Unwind: p.readFrame(c, codemap.Function{}, found.host.Kind)}
}

// announcingSource is a source whose runtime tells where each function starts and ends.
type announcingSource interface {
	StepIn(*Cursor) (Step, codemap.Function, bool)
}

func stepIn(source code.Source, c *Cursor) (Step, codemap.Function, bool) {
	if announcing, ok := source.(announcingSource); ok {
		return announcing.StepIn(c)
	}
	step, ok := source.Step(c)
	return step, codemap.Function{}, ok
}

// Claim offers the runtimes a frame in a file of which MayClaim is true. It returns false if the frame stays native.
// Cursor.Carry must be 0 at a sample's first offer, and at each later one what the last left it.
func (p *Process) Claim(c *Cursor) (Claim, bool) {
	for _, source := range p.found.Load().sources {
		if claimer, ok := source.(code.Claimer); ok {
			if claim, claimed := claimer.Claim(c); claimed {
				return claim, true
			}
		}
	}
	return Claim{}, false
}

// Splice puts the frames that a walker captured among a sample's native ones. It returns false if the stack stays as it is.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Splice(stack *NativeStack) (Spliced, bool) {
	for _, source := range p.found.Load().sources {
		if splicer, ok := source.(code.Splicer); ok {
			if spliced, done := splicer.Splice(stack); done {
				return spliced, true
			}
		}
	}
	return Spliced{}, false
}

// ThreadName returns the name that a runtime has for a thread now, or "". It may block, as Step may.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) ThreadName(thread Thread) string {
	for _, source := range p.found.Load().sources {
		if namer, ok := source.(code.ThreadNamer); ok {
			return namer.ThreadName(thread)
		}
	}
	return ""
}

// SplicesUnwalked reports whether Splice is also to be given the samples that no walker wrote to.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) SplicesUnwalked() bool {
	return slices.ContainsFunc(p.found.Load().sources, func(source code.Source) bool {
		splicer, ok := source.(code.StackSplicer)
		return ok && splicer.SplicesUnwalked()
	})
}

// Prepare tells of a sample that Splice will get only once a file has been read.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Prepare(innermost *Cursor) {
	for _, source := range p.found.Load().sources {
		if splicer, ok := source.(code.StackSplicer); ok {
			splicer.Prepare(innermost)
		}
	}
}

// readFrame is for a frame that no source can step over.
func (p *Process) readFrame(c *Cursor, f codemap.Function, host jitsym.Kind) Unwind {
	switch kind := cmp.Or(f.Kind, host); {
	case kind == jitsym.V8 && !c.Exact && !f.JustEntered(c.PC): // it makes no other call without a frame
		return ByFramePointer
	case p.frames == nil:
		return Stuck
	case kind == jitsym.LuaJIT:
		return p.frames.StepLuaTrace(c, f.Function, p.seen)
	}
	return p.frames.Step(c, f.Function, p.seen)
}

// Names tells what is now known to have been at an address during [from, to]. The first span starts at from.
func (p *Process) Names(addr uint64, from, to Time) []Span {
	spans := []Span{{From: from, Name: p.unknown, Provisional: !p.exited}}
	for _, source := range slices.Backward(p.found.Load().sources) {
		spans = overlay(source.Names(addr, from, to), spans)
	}
	return spans
}

// overlay lays one source's spans over those of the less trusted ones, which show through where it has no name.
func overlay(top, bottom []Span) []Span {
	var joined []Span
	var upper, lower Span
	for len(top) > 0 || len(bottom) > 0 {
		var from Time
		if len(bottom) == 0 || len(top) > 0 && top[0].From <= bottom[0].From {
			upper, top, from = top[0], top[1:], top[0].From
		} else {
			from = bottom[0].From
		}
		if len(bottom) > 0 && bottom[0].From == from {
			lower, bottom = bottom[0], bottom[1:]
		}
		span := Span{From: from, Name: upper.Name, Provisional: upper.Provisional}
		if upper.Name == nil {
			span.Name, span.Provisional = lower.Name, upper.Provisional || lower.Provisional
		}
		if n := len(joined); n == 0 || joined[n-1].Name != span.Name || joined[n-1].Provisional != span.Provisional {
			joined = append(joined, span)
		}
	}
	return joined
}

// Close drops descriptors and lookup tables. Report, Code and Loads go on answering.
func (p *Process) Close() {
	if p.closed {
		return
	}
	p.closed, p.exited, p.frames, p.seen = true, true, nil, code.MappingList{}
	p.frameBytes.Store(0)
	for _, source := range p.found.Load().sources {
		source.Close()
	}
}
