// Package wait measures the time that threads spend off the CPU.
//
// It samples the event context-switches with a period of 1, which gives the stack at which a thread left its CPU. The
// kernel's switch records tell when it came back. Each millisecond of waiting is one sample. A thread whose switch away
// was not seen, because it was asleep before the counter started or the record was lost, is found in /proc.
package wait

import (
	"fmt"
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/rings"
	"github.com/proffs/proffs/collector/refusal"
)

// Driver is the sampler.Driver for the event wait.
type Driver struct{ Rings *rings.Driver }

// Open implements sampler.Driver.
func (d Driver) Open(def sampler.Definition, sink *ingest.Sink) (sampler.Sampler, error) {
	w := &waits{sink: sink}
	w.reset()
	switches, err := d.Rings.OpenWith(def, sink.Pipeline, w)
	if err != nil {
		return nil, err
	}
	if path := def.Options.Cgroup; path != "" && d.Rings.Hierarchy.IsThreaded(path) {
		switches.Close()
		return nil, refusal.New(refusal.Unsupported, "wait follows whole processes, and %s is a threaded cgroup; name its parent, or use pid=", path)
	}
	w.until = 0 // it is stopped
	return &waitSampler{switches, w, &finder{waits: w, def: def, host: d.Rings.Host, log: d.Rings.Log, tracker: switches.Info().Tracker}}, nil
}

// Notes implements sampler.Driver.
func (d Driver) Notes(def sampler.Definition, stats sampler.Stats) []string {
	lost := stats.Lost
	stats.Lost = 0 // they are not samples here
	notes := d.Rings.Notes(def, stats)
	if lost > 0 {
		notes = append(notes, fmt.Sprintf("%d records of switches were lost, so some waiting is missing; lower stack-bytes, or raise ring", lost))
	}
	return notes
}

type waitSampler struct {
	*rings.Sampler
	waits  *waits
	finder *finder
}

func (s *waitSampler) Start() {
	var first *search
	s.finder.host.Do(func() {
		if s.waits.reset(); s.finder.def.Launcher == 0 { // a launched command has no threads yet
			first = s.finder.begin(true)
		}
	})
	s.Sampler.Start()
	if first != nil {
		s.finder.run(first)
	}
}

func (s *waitSampler) Stop() {
	s.waits.until, s.waits.search = perf.Now(), nil // first, since the end of a wait will go unseen
	s.Sampler.Stop()
}

func (s *waitSampler) Flush(until perf.Time) { s.waits.countOpen(until) }

// Tick keeps the engine from going dormant, since waits grow without a record.
func (s *waitSampler) Tick(now time.Time, idle bool) time.Duration {
	s.finder.searchIfDue(now)
	return min(s.Sampler.Tick(now, idle), pace.Idle)
}
