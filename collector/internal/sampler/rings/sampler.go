package rings

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// Sampler is the perf events of one counter. It implements sampler.Sampler and sampler.CPUAdder.
type Sampler struct {
	driver   *Driver
	def      sampler.Definition
	pipeline *ingest.Pipeline
	handler  Handler
	prober   ProbeHandler // the handler, if it is one
	probe    installation
	sampling perf.Sampling
	capture  capture
	eventSet

	running   bool
	streams   []sampler.Stream
	fill      fillRate
	onlinings map[int]uint64        // of each CPU when its events were opened; the command lock guards it
	uncovered atomic.Pointer[[]int] // CPUs that have come online, where the events could not be opened

	stats       sampler.Stats // those that the kernel does not keep
	samples     uint64        // decoded
	lostRecords uint64        // by PERF_RECORD_LOST
	decoded     decoded
}

// Start implements sampler.Sampler.
func (s *Sampler) Start() {
	s.running = true
	s.capture.setRunning(true)
	if s.def.Launcher == 0 || s.prober != nil { // otherwise the command's exec enables the events
		s.events.Enable()
	}
}

// Stop implements sampler.Sampler.
func (s *Sampler) Stop() {
	s.running = false
	s.events.Disable()
	s.capture.setRunning(false)
}

// Close implements sampler.Sampler.
func (s *Sampler) Close() {
	s.closeEvents()
	s.capture.close()
	if s.probe.remove == nil {
		return
	}
	if err := s.probe.remove(); err != nil {
		s.driver.Log.Warn("a probe is left for the next mount to remove", "error", err)
	}
}

// Streams implements sampler.Sampler.
func (s *Sampler) Streams() []sampler.Stream { return s.streams }

// Flush implements sampler.Sampler. Nothing builds up between records.
func (*Sampler) Flush(perf.Time) {}

// Tick implements sampler.Sampler.
func (s *Sampler) Tick(now time.Time, idle bool) time.Duration {
	if s.tracker == nil { // it only counts, so it has no rings
		return sampler.Forever
	}
	sleep := sampler.Forever
	if s.capture.BPF { // whose samples are too unlike in size to be polled for
		s.capture.program.WakeAfter(s.fill.countdown())
	} else {
		sleep = s.fill.pollInterval(s.ringCapacity(), now)
	}
	s.driver.poller.Watch(s.events, sleep == sampler.Forever)
	s.driver.poller.Watch(s.tracker, idle || s.prober != nil && !s.tracksAll)
	// The last drain left the newest records in their rings, and no further wake-up comes for those.
	if unread := s.tracker.Unread(); unread && s.prober != nil && !s.tracksAll { // a new process has no probes until then
		sleep = min(sleep, sampler.WriteLag)
	} else if unread {
		sleep = min(sleep, pace.NewCode)
	}
	if s.events.OverWatermark() {
		sleep = min(sleep, sampler.WriteLag)
	}
	return sleep
}

// ringCapacity is how many samples each ring holds. With frame pointers alone, deep stacks make them several times
// the typical size.
func (s *Sampler) ringCapacity() int {
	return s.events.Bytes() / max(len(s.events.Rings()), 1) / max(s.sampling.Layout.TypicalBytes(), s.fill.largest)
}

// Stats implements sampler.Sampler.
func (s *Sampler) Stats() (sampler.Stats, error) {
	if s.events.TakeFilled() {
		s.stats.Overflows++
	}
	counts, err := s.events.Read()
	if !s.tracksAll {
		// A thread has an event for each CPU, and all of them are enabled while it runs on any one.
		counts.Enabled = max(counts.Enabled/uint64(len(s.cpus)), counts.Running)
	}
	lost := max(counts.Lost, s.lostRecords) // kernels before 6.0 tell only through records
	if err == nil && s.capture.BPF && s.driver.Features.LostCounts {
		lost, err = s.capture.lostSamples(s.events, counts)
	}
	stats := s.stats.Plus(sampler.Stats{
		Count: counts.Count, Enabled: counts.Enabled, Running: counts.Running, Lost: lost,
	})
	if s.capture.BPF {
		stats.Crowded = s.capture.program.Crowded()
	}
	if s.mayMissShortThreads() {
		stats.Due, stats.Arrived = counts.Count/uint64(s.def.Interval()), s.samples+stats.Lost
	}
	return stats, err
}

// Info implements sampler.Sampler.
func (s *Sampler) Info() sampler.Info {
	info := sampler.Info{Capture: s.capture.Capture, Problems: s.problems}
	if s.tracker != nil {
		info.Tracker, info.Bytes = processTracker{s}, s.events.Bytes()+s.tracker.Bytes()
	}
	if s.capture.program != nil {
		info.Bytes += s.capture.program.Bytes()
	}
	return info
}

func (s *Sampler) problems() (notes []string) {
	if path := s.def.Options.Cgroup; path != "" && s.driver.Hierarchy.ID(path) != s.cgroupID {
		notes = append(notes, fmt.Sprintf(
			"the cgroup %s has been removed, and a new one of that name is not counted; delete this counter and make it again", path))
	}
	if s.def.Options.BPF == option.BPFOff && s.driver.BPF != nil && s.driver.BPF.Walkers.InUse() {
		notes = append(notes, "with bpf=off this counter does not see the functions of interpreters such as Python; write 'set bpf=auto' to its ctl")
	}
	if cpus := s.uncovered.Load(); cpus != nil {
		notes = append(notes, fmt.Sprintf("the CPUs %v have come online and are not counted; the file log says why", *cpus))
	}
	return notes
}

// processTracker implements sampler.Tracker.
type processTracker struct{ s *Sampler }

func (t processTracker) Enable() {
	if t.s.capture.BPF {
		t.s.pipeline.Resolver.AllowBPF()
	}
	if !t.s.sampling.NoKernel {
		t.s.pipeline.Resolver.ReadKernelNames()
	}
	if t.s.def.Launcher == 0 {
		t.s.tracker.Enable()
	}
}

func (t processTracker) Disable()         { t.s.tracker.Disable() }
func (t processTracker) Members() []int32 { return t.s.members() }
func (t processTracker) TracksAll() bool  { return t.s.tracksAll }
