// Package fakesampler is a sampler with no kernel behind it, whose records the test writes.
package fakesampler

import (
	"sync"
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/resolve"
)

// PID is beyond any real one.
const PID = 5_000_000

// Sampler is its own driver, and its own one stream. It serves one counter.
type Sampler struct {
	Sink *ingest.Sink

	mu      sync.Mutex
	records []record
}

type record struct {
	at    perf.Time
	apply func()
}

// Write adds a record that is stamped now.
func (s *Sampler) Write(apply func(at perf.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := perf.Now()
	s.records = append(s.records, record{at, func() { apply(at) }})
}

// Sample adds a record of a sample with the given value.
func (s *Sampler) Sample(raw perf.Sample, value uint64) {
	s.Write(func(at perf.Time) {
		raw.Time, raw.TID = at, raw.PID
		from, _ := s.Sink.Pipeline.OriginOf(&raw)
		s.Sink.Add(from, &resolve.Sample{Time: at, IP: raw.IP}, ingest.Weight{Samples: 1, Value: value})
	})
}

// Open implements sampler.Driver.
func (s *Sampler) Open(_ sampler.Definition, sink *ingest.Sink) (sampler.Sampler, error) {
	s.Sink = sink
	return s, nil
}

// Poll implements sampler.Stream, as the next three do.
func (s *Sampler) Poll() (perf.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.records) == 0 {
		return 0, false
	}
	return s.records[0].at, true
}

func (s *Sampler) Apply() {
	s.mu.Lock()
	oldest := s.records[0]
	s.mu.Unlock()
	oldest.apply()
}

func (s *Sampler) Next() (perf.Time, bool) {
	s.mu.Lock()
	s.records = s.records[1:]
	s.mu.Unlock()
	return s.Poll()
}

func (*Sampler) Lose() { panic("a record could not be applied") }

func (*Sampler) Notes(sampler.Definition, sampler.Stats) []string { return nil }

func (*Sampler) Start()                             {}
func (*Sampler) Stop()                              {}
func (*Sampler) Close()                             {}
func (*Sampler) Flush(perf.Time)                    {}
func (s *Sampler) Streams() []sampler.Stream        { return []sampler.Stream{s} }
func (*Sampler) Tick(time.Time, bool) time.Duration { return sampler.Forever }
func (*Sampler) Stats() (sampler.Stats, error)      { return sampler.Stats{}, nil }
func (*Sampler) Info() sampler.Info                 { return sampler.Info{} }
