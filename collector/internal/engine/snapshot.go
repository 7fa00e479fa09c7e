package engine

import (
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// Snapshot is a counter at one moment. It shares nothing that changes, so it is read without the lock.
type Snapshot struct {
	Name       string
	Driver     sampler.Driver
	Definition sampler.Definition
	Capture    sampler.Capture
	Running    bool
	Problems   func() []string // see sampler.Info; nil unless it is running
	StopReason string          // why it stopped itself, if it did

	// Since the last reset:
	Ran, Stored bool
	Taken       uint64 // with the samples that image= dropped
	Threshold   uint64 // see store.Gauge
	OwnHeaps    map[store.ProcessKey]ingest.OwnHeap
	Stats       sampler.Stats
	Samples     *store.Snapshot
}

// Snapshots returns the named counters, or all, as they are at one moment.
func (e *Engine) Snapshots(names ...string) ([]Snapshot, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	counters, err := e.choose(names)
	snapshots := make([]Snapshot, len(counters))
	for i := 0; i < len(counters) && err == nil; i++ {
		snapshots[i], err = counters[i].snapshot()
	}
	return snapshots, err
}

func (k *Counter) snapshot() (Snapshot, error) {
	stats, err := k.stats()
	if err != nil {
		return Snapshot{}, err
	}
	e, r := k.engine, k.sink.Recording
	s := Snapshot{
		Name: k.Name, Driver: k.Driver, Definition: k.def, Capture: k.capture,
		Running: k.running, StopReason: k.stopReason, Ran: r.Ran(), Stored: r.Stored, Taken: r.Taken, Threshold: r.Threshold(), OwnHeaps: r.OwnHeaps(), Stats: stats,
	}
	moment := store.Moment{Since: r.Since, End: r.StoppedAt, WallOffset: r.WallOffset, Inline: e.Settings().Inline == option.On}
	if k.running {
		moment.End, moment.WallOffset, s.Problems = perf.Now(), e.pipeline.Clock.Offset(), k.sampler.Info().Problems
	}
	moment.Runs = r.Runs(store.Period{From: moment.Since, To: moment.End})
	s.Samples = r.Snapshot(moment)
	return s, nil
}

// HasSamples reports whether any counter has stored a sample since its last reset.
func (e *Engine) HasSamples() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, k := range e.counters {
		if k.sink.Recording.Stored {
			return true
		}
	}
	return false
}

// StoredBytes adds up the memory of the counters' stores.
func (e *Engine) StoredBytes() (total int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, k := range e.counters {
		total += k.sink.Recording.Bytes()
	}
	return total
}

// WallOffset returns Unix nanoseconds less those of the samples' clock.
func (e *Engine) WallOffset() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pipeline.Clock.Offset()
}

// JITProcess is a process that has a runtime. Of Code, only the methods for any goroutine may be used.
type JITProcess struct {
	store.Process
	Code *resolve.Process
}

// JITProcesses returns, for each PID, the newest process that has a runtime, live or lately exited.
func (e *Engine) JITProcesses() map[int32]JITProcess {
	e.mu.Lock()
	defer e.mu.Unlock()
	newest := map[int32]JITProcess{}
	for p := range e.pipeline.Processes.All() {
		if p.Code.HasRuntime() {
			newest[p.PID] = JITProcess{p.Process, p.Code}
		}
	}
	return newest
}
