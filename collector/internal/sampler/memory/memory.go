// Package memory samples allocations, for the events alloc and heap.
//
// Each process of the target has a goroutine (process.go) that finds the allocators in its files, puts probes on them
// for that process alone, and takes some out again while they cost too much (governor.go). BPF programs on the probes
// choose allocations by their bytes, and write those to the counter's perf rings with their stacks. Under heap they also
// remember the addresses, and report the frees of those through a ring that cannot overflow.
package memory

import (
	"cmp"
	"fmt"
	"time"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/rings"
	"github.com/proffs/proffs/collector/refusal"
)

// Driver is the sampler.Driver for the events alloc and heap.
type Driver struct {
	Rings *rings.Driver

	costs bpf.Costs // measured for the first counter; the command lock guards it
}

// Open implements sampler.Driver.
func (d *Driver) Open(def sampler.Definition, sink *ingest.Sink) (sampler.Sampler, error) {
	programs, err := d.load(def)
	if err != nil {
		return nil, refusal.New(cmp.Or(refusal.CauseOf(err), refusal.Unsupported), "%s puts BPF programs into a process, but %v", def.Event.Name, err)
	}
	target := newTarget(def, programs, d.Rings, sink)
	s := &memorySampler{programs: programs, target: target, blocks: newBlocks(sink, programs, def.Event.Kind.Traits().Gauge)}
	if s.Sampler, err = d.Rings.OpenWith(def, sink.Pipeline, handler{s.blocks, programs, target}); err != nil {
		programs.Close()
		return nil, err
	}
	if err := target.open(s.Sampler.Info().Tracker); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (d *Driver) load(def sampler.Definition) (*bpf.Memory, error) {
	if d.Rings.BPF == nil || !d.Rings.Features.WholeMachine {
		return nil, bpf.ErrPrivilege
	}
	programs, err := d.Rings.BPF.LoadMemory(uint32(def.Effective().Period), def.Event.Kind.Traits().Gauge)
	if err != nil {
		return nil, err
	}
	if d.costs == (bpf.Costs{}) {
		if d.costs, err = measureCosts(programs); err != nil {
			programs.Close()
			return nil, err
		}
	}
	programs.SetCosts(d.costs)
	return programs, nil
}

// Notes implements sampler.Driver.
func (d *Driver) Notes(def sampler.Definition, stats sampler.Stats) []string {
	var notes []string
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if lost := stats.Lost - stats.Unsampled; lost > 0 {
		add("%d samples were lost, as they came faster than they were read, and their bytes are missing; raise period or ring", lost)
	}
	if stats.Unsampled > 0 {
		add("%d samples were left out, as too many were alive or being freed, and their bytes are missing; raise period", stats.Unsampled)
	}
	if stats.Unprobed > 0 {
		add("%d processes could not be given all of their probes, so some memory is missing; the file log says why", stats.Unprobed)
	}
	if stats.Probed == 0 && def.Launcher != 0 {
		add("%s", noAllocator("the command"))
	}
	if stats.Running < stats.Enabled/100*99 {
		add("to stay within max-overhead=%d, allocations were watched for %d%% of the time, and scaled up; raise it to see them all",
			def.Effective().MaxOverhead, 100*stats.Running/stats.Enabled)
	}
	// The limit is on a share of the time, and a process may run ahead of it, so the slowdown can be more.
	if limit := uint64(def.Effective().MaxOverhead); limit < 100 && stats.Busy > 0 && (100+limit)*stats.InProbes > limit*stats.Busy {
		add("probes took %d%% of the time of busy threads, which slowed those by more than max-overhead=%d percent",
			100*stats.InProbes/stats.Busy, limit)
	}
	if stats.InJVMs > 0 {
		add("in a JVM, alloc counts only Java objects; heap shows its native memory")
	}
	if stats.Swamped > 0 {
		add("while it was watched, the program spent nearly all of its time in probes, so the bytes are rough and may be far too few")
	}
	return notes
}

func noAllocator(where string) string {
	return "no allocator was found in " + where + ": it takes a 64-bit program that uses a shared malloc, or that still has its symbols"
}

// handler is the rings.ProbeHandler.
type handler struct {
	*blocks
	programs *bpf.Memory
	target   *target
}

func (h handler) Connect(capturer *bpf.Program) (perf.Output, error) {
	return h.programs.Connect(capturer)
}

func (h handler) Changed(pid int32) { h.target.changed(pid) }

// Missed has nothing to mend: a block whose sample is lost is not followed.
func (handler) Missed(int32) {}

type memorySampler struct {
	*rings.Sampler
	programs *bpf.Memory
	target   *target
	blocks   *blocks
}

func (s *memorySampler) Start() {
	s.target.host.Do(s.blocks.start)
	s.Sampler.Start()
	s.target.start()
}

// Launched implements sampler.LaunchHolder.
func (s *memorySampler) Launched() error { return holdLaunched(s.target.probeNow) }

func (s *memorySampler) Stop() {
	s.blocks.until = perf.Now()
	s.target.running.Store(false)
	s.Sampler.Stop()
}

func (s *memorySampler) Close() {
	s.target.close()
	s.Sampler.Close()
	s.programs.Close()
}

func (s *memorySampler) Streams() []sampler.Stream {
	s.blocks.streams = append(append(s.blocks.streams[:0], s.Sampler.Streams()...), s.blocks)
	return s.blocks.streams
}

func (s *memorySampler) Flush(perf.Time) { s.blocks.mappings.tidy(s.programs.LostUnmap()) }

// Tick polls for frees, which send no wake-up.
func (s *memorySampler) Tick(now time.Time, idle bool) time.Duration {
	return min(s.Sampler.Tick(now, idle), pace.Notified/2)
}

func (s *memorySampler) Stats() (sampler.Stats, error) {
	fromRings, err := s.Sampler.Stats()
	stats := s.target.stats()
	stats.Count, stats.Unsampled = s.blocks.allocated, s.programs.Unsampled()
	stats.Lost, stats.Overflows, stats.PrivilegedExecs = fromRings.Lost+stats.Unsampled, fromRings.Overflows, fromRings.PrivilegedExecs
	return stats, err
}

func (s *memorySampler) Info() sampler.Info {
	info := s.Sampler.Info()
	info.Bytes += s.programs.Bytes()
	return info
}
