// Package engine owns the counters, and the one lock that guards all that records touch.
//
// A background loop takes that lock to drain the samplers' streams in time order. So does a reader, who thus gets every
// sample taken before it asked. Whoever holds the lock never sleeps, and never waits for a file, a parser, the log or
// another process. Its only system calls are on perf events, clocks and the table of PIDs. docs/architecture.md has the lock order.
//
// Exported methods take the lock themselves. Unexported ones need it held, unless their comment says otherwise.
package engine

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/guard"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/jit"
)

// DefaultCounter is the name of the counter that a mount starts with.
const DefaultCounter = "default"

// Config is how an Engine is set up.
type Config struct {
	Settings  option.Settings
	DebugDirs []string
	Hierarchy cgroups.Hierarchy
	Log       *slog.Logger
	Capturer  jit.Capturer // may be nil
	// SharedBytes, if set, tells the kernel's memory that is no one counter's. It must not block.
	SharedBytes func() int
	// AllowedMemory, if set, bounds the setting memory. It is asked again whenever settings are given.
	AllowedMemory func() int64
}

// Engine is a set of counters, and the reading of their records.
type Engine struct {
	alarm           atomic.Pointer[pace.Alarm]      // nil until a Loop has started
	given, settings atomic.Pointer[option.Settings] // the second has the memory that is allowed
	listed          atomic.Pointer[[]Listed]
	pool            memory.Pool

	sharedBytes   func() int
	allowedMemory func() int64
	log           *slog.Logger

	mu            sync.Mutex // guards the rest, and every Counter, Subscription and attached sampler
	counters      map[string]*Counter
	subscriptions []*Subscription
	pipeline      *ingest.Pipeline
	merger        sampler.Merger
	streams       []sampler.Stream // reused by each drain
	guard         guard.Limited
	polledAt      time.Time // when PollNames last had the runtimes read
}

// New returns an engine with no counters. Without a Loop, it drains only through a Sync.
func New(config Config) *Engine {
	log := newNonBlockingLog(config.Log)
	e := &Engine{
		sharedBytes: config.SharedBytes, allowedMemory: config.AllowedMemory, log: log, counters: map[string]*Counter{}, guard: guard.Limited{Log: log},
	}
	e.pipeline = ingest.New(ingest.Config{
		DebugDirs: config.DebugDirs, Log: log, Hierarchy: config.Hierarchy, Capturer: config.Capturer, Recordings: e.recordings,
	})
	e.listed.Store(new([]Listed))
	e.SetSettings(config.Settings)
	return e
}

// Close closes the files of the profiled processes. The counters have been removed, and the loop stopped.
func (e *Engine) Close() { e.Do(e.pipeline.Close) }

// Do runs work with the lock held. A panic releases it.
func (e *Engine) Do(work func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	work()
}

// Pipeline returns the state that all counters share. It may be used only inside Do, unless a method says otherwise.
func (e *Engine) Pipeline() *ingest.Pipeline { return e.pipeline }

// Pool returns the memory that the stores and the names leave. It needs no lock.
func (e *Engine) Pool() *memory.Pool { return &e.pool }

// Wake has the loop drain soon. It takes no lock.
func (e *Engine) Wake() {
	if alarm := e.alarm.Load(); alarm != nil {
		alarm.Wake()
	}
}

// BufferBytes is the memory that the counters' samplers hold in the kernel: rings and BPF maps.
func (e *Engine) BufferBytes() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.bufferBytes()
}

func (e *Engine) bufferBytes() (total int) {
	if e.sharedBytes != nil {
		total = e.sharedBytes()
	}
	for s := range e.samplers {
		total += s.Info().Bytes
	}
	return total
}

// Counters returns the named counters, each once. With no names it returns all: the default first, then by name.
func (e *Engine) Counters(names ...string) ([]*Counter, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.choose(names)
}

func (e *Engine) choose(names []string) (chosen []*Counter, err error) {
	if len(names) == 0 {
		return e.all(), nil
	}
	for _, name := range names {
		k := e.counters[name]
		if k == nil {
			hint := refusal.DidYouMean(name, slices.Collect(maps.Keys(e.counters)))
			return nil, refusal.New(refusal.NotFound, "there is no counter %q%s", name, cmp.Or(hint, "; the directory counters lists them, and new makes one"))
		}
		if !slices.Contains(chosen, k) {
			chosen = append(chosen, k)
		}
	}
	return chosen, nil
}

// All is Counters with no names.
func (e *Engine) All() []*Counter {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.all()
}

func (e *Engine) all() []*Counter {
	order := func(k *Counter) string {
		if k.Name == DefaultCounter {
			return ""
		}
		return k.Name
	}
	return slices.SortedFunc(maps.Values(e.counters), func(a, b *Counter) int { return cmp.Compare(order(a), order(b)) })
}

// samplers yields those that are attached to counters.
func (e *Engine) samplers(yield func(sampler.Sampler) bool) {
	for _, k := range e.counters {
		if k.sampler != nil && !yield(k.sampler) {
			return
		}
	}
}

// recordings yields the counters' present ones, and the earlier ones that a subscription still reads.
func (e *Engine) recordings(yield func(*ingest.Recording) bool) {
	for _, k := range e.counters {
		if !yield(k.sink.Recording) {
			return
		}
	}
	for _, s := range e.subscriptions {
		for _, c := range s.cursors {
			if c.hasEnded() && !yield(c.recording) {
				return
			}
		}
	}
}

// drain applies all records that are certain to be in order, and whatever other goroutines have finished.
func (e *Engine) drain() {
	e.applyRecords()
	e.pipeline.Deliver()
}

// applyRecords is drain, but leaves the deferred samples where they are.
func (e *Engine) applyRecords() {
	until := perf.Now() - perf.Time(sampler.WriteLag)
	for s := range e.samplers {
		e.streams = append(e.streams, s.Streams()...)
	}
	defer func() { e.streams = slices.Delete(e.streams, 0, len(e.streams)) }()
	e.pipeline.BeginDrain(until)
	e.merger.Drain(e.streams, until, e.apply)
	e.pipeline.Advance(until)
}

func (e *Engine) apply(stream sampler.Stream, at perf.Time) {
	defer e.guard.Recover(func() { stream.Lose() })
	e.pipeline.Advance(at)
	stream.Apply()
}

// flush has the samplers store what has built up without records, up to a time that the drains have reached.
func (e *Engine) flush(until perf.Time) {
	for s := range e.samplers {
		s.Flush(min(until, e.pipeline.Applied))
	}
}
