package engine

import (
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
)

var counterName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+@-]*$`)

// IsCounterName reports whether a counter may have the name.
func IsCounterName(name string) bool {
	return counterName.MatchString(name) && utf8.RuneCountInString(name) <= 60 // a pattern that counted would take 2 MB
}

// Counter is a definition, its sampler and its samples. Only one goroutine at a time may change it: see package lifecycle.
type Counter struct {
	Name   string
	Driver sampler.Driver

	engine  *Engine
	def     sampler.Definition
	sampler sampler.Sampler // nil while a probe is stopped
	capture sampler.Capture // of the latest sampler
	sink    ingest.Sink
	running bool
	budget  int // for its store, in bytes

	deadline   time.Time // of for=
	timer      *time.Timer
	haltedAt   perf.Time // when sampling was stopped, until FinishStop; otherwise 0
	halted     func()    // finishes a stop that no command began
	stopReason string

	// closed is the statistics of the samplers closed so far, and atReset those of all samplers at the last reset.
	closed, atReset sampler.Stats
}

// NewCounter returns a counter that is not yet one of the engine's, so that its sampler can be opened first.
func (e *Engine) NewCounter(name string, driver sampler.Driver) *Counter {
	k := &Counter{Name: name, Driver: driver, engine: e}
	k.sink = ingest.Sink{Pipeline: e.pipeline, GiveUp: k.giveUp}
	return k
}

// Open opens a sampler for the counter, which Attach must then be given. It does not take the lock.
func (k *Counter) Open(def sampler.Definition) (sampler.Sampler, error) {
	return k.Driver.Open(def, &k.sink)
}

// Add makes it one of the engine's, with no samples, in place of any other of its name. That one has no sampler.
func (k *Counter) Add() {
	k.engine.change(func() {
		k.engine.counters[k.Name] = k
		k.beginRecording()
	})
}

// Remove takes it out of the engine. It has no sampler.
func (k *Counter) Remove() { k.engine.change(func() { delete(k.engine.counters, k.Name) }) }

// State is what commands need to know of a counter.
type State struct {
	Definition sampler.Definition
	Images     ingest.ImageFilter
	Sampler    sampler.Sampler
	Running    bool
	Halted     bool      // it is running, but Halt or its deadline has ended the sampling
	Deadline   time.Time // zero if there is none
}

// State returns the present one.
func (k *Counter) State() State {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	return State{k.def, k.sink.Images, k.sampler, k.running, k.haltedAt != 0, k.deadline}
}

// Define sets the definition, and the filter for its option image=.
func (k *Counter) Define(def sampler.Definition, images ingest.ImageFilter) {
	k.engine.change(func() {
		k.def = def
		k.sink.Images, k.sink.Depth, k.sink.Interval = images, int(def.Effective().Depth), def.Interval()
	})
}

// Attach has the engine read a sampler's streams.
func (k *Counter) Attach(s sampler.Sampler) {
	k.engine.Do(func() { k.sampler, k.capture = s, s.Info().Capture })
	k.engine.Wake() // so that the loop watches its buffers, which fill while /proc is still being read
}

// Detach ends that, and returns the sampler for the caller to close. An error means that its count is left out.
func (k *Counter) Detach() (s sampler.Sampler, err error) {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	if s, k.sampler = k.sampler, nil; s != nil {
		var last sampler.Stats
		if last, err = s.Stats(); err == nil {
			k.closed = k.closed.Plus(last)
		}
	}
	return s, err
}

// Start starts the attached sampler.
func (k *Counter) Start() {
	var s sampler.Sampler
	k.engine.change(func() {
		if r := k.sink.Recording; r.IsGauge() && r.Ran() { // it has missed the frees since it stopped
			k.haltedAt = 0
			k.beginRecording()
		}
		s, k.running, k.haltedAt, k.stopReason = k.sampler, true, 0, ""
		r, now := k.sink.Recording, perf.Now()
		r.StoppedAt = 0
		r.EndRun(now)
		r.BeginRun(now)
	})
	s.Start()
	k.engine.Wake()
}

// Halt is the first half of a stop: no more is counted. The samples so far have yet to be read.
func (k *Counter) Halt() {
	k.engine.Do(func() {
		k.clearDeadline()
		k.halt()
	})
}

func (k *Counter) halt() {
	if k.haltedAt == 0 {
		k.sampler.Stop()
		k.haltedAt = perf.Now()
		k.sink.Recording.EndRun(k.haltedAt)
	}
}

func (k *Counter) giveUp(reason string) {
	if !k.running || k.haltedAt != 0 {
		return
	}
	k.clearDeadline()
	k.halt()
	if k.stopReason = reason; k.halted != nil {
		go k.halted()
	}
}

// FinishStop is the second half, for when those samples have been stored.
func (k *Counter) FinishStop() {
	k.engine.change(func() {
		r := k.sink.Recording
		r.StoppedAt, r.WallOffset = max(k.haltedAt, r.Since), k.engine.pipeline.Clock.Offset() // a reset may have come between
		k.running, k.haltedAt = false, 0
	})
}

// SetDeadline halts the counter at the given time, however busy the commands are, and then calls halted on a goroutine
// of its own, as it does when the sampler gives up. The zero time is no deadline. It returns false, and sets none, if the
// counter has been halted already.
func (k *Counter) SetDeadline(at time.Time, halted func()) bool {
	k.engine.mu.Lock()
	defer k.engine.mu.Unlock()
	k.halted = halted
	if k.clearDeadline(); k.haltedAt != 0 || at.IsZero() {
		return k.haltedAt == 0
	}
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(at), func() {
		k.engine.Do(func() {
			if k.timer == timer {
				k.halt()
			}
		})
		halted()
	})
	k.timer, k.deadline = timer, at
	return true
}

func (k *Counter) clearDeadline() {
	if k.timer != nil {
		k.timer.Stop()
	}
	k.timer, k.deadline = nil, time.Time{}
}

// stats returns the totals since the last reset.
func (k *Counter) stats() (sampler.Stats, error) {
	total, err := k.lifetimeStats()
	return total.Minus(k.atReset), err
}

func (k *Counter) lifetimeStats() (sampler.Stats, error) {
	if k.sampler == nil {
		return k.closed, nil
	}
	live, err := k.sampler.Stats()
	return k.closed.Plus(live), err
}

// beginRecording leaves the samples so far to the subscriptions that have yet to read them.
func (k *Counter) beginRecording() {
	next := ingest.NewRecording()
	if k.def.Event.Kind.Traits().Gauge {
		next.MakeGauge(k.def.Launcher != 0)
	}
	if k.running {
		next.StoppedAt = 0
		k.sink.Recording.EndRun(next.Since)
		if next.BeginRun(next.Since); k.haltedAt != 0 {
			next.EndRun(next.Since)
		}
	}
	for _, s := range k.engine.subscriptions {
		if s.follow(k, next) {
			next.Previous = k.sink.Recording
		}
	}
	k.sink.Recording = next
}

// Reset drops the samples and the statistics of all the counters, or on an error of none.
func (e *Engine) Reset(counters []*Counter) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	stats := make([]sampler.Stats, len(counters))
	for i, k := range counters {
		var err error
		if stats[i], err = k.stats(); err != nil {
			return err
		}
	}
	for i, k := range counters {
		k.atReset = k.atReset.Plus(stats[i])
		k.beginRecording()
	}
	return nil
}
