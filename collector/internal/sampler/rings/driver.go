// Package rings samples with perf events, which it reads from their ring buffers.
//
// A counter has two rings on each CPU. One is for samples. The other is its tracker's, for forks, execs and mmaps, so
// that a flood of samples cannot push those out.
package rings

import (
	"cmp"
	"log/slog"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/resolve"
)

// Config is how a Driver is set up.
type Config struct {
	Host        sampler.Host
	Machine     *event.Machine
	Features    perf.Features
	Hierarchy   cgroups.Hierarchy
	BPF         *bpf.Kernel // nil leaves it off
	Log         *slog.Logger
	OwnsProcess bool // it may raise GOMAXPROCS
}

// Driver is the sampler.Driver for events of which each perf sample is one sample, with its period as its value.
type Driver struct {
	Config
	poller *perf.Poller
}

// Probe finds what the kernel offers this process. It refuses if that is no perf events at all.
func Probe(machine *event.Machine) (perf.Features, error) {
	cpus, err := machine.OnlineCPUs()
	if err != nil {
		return perf.Features{}, err
	}
	features, err := perf.Probe(cpus[0])
	if err != nil {
		return perf.Features{}, explainNoPerf(err)
	}
	return features, nil
}

// NewDriver returns a driver, which must be closed after its samplers.
func NewDriver(config Config) (*Driver, error) {
	poller, err := perf.NewPoller(config.Host.Wake)
	return &Driver{config, poller}, err
}

// Close stops watching rings.
func (d *Driver) Close() { d.poller.Close() }

// Handler gives the records of the sample rings their meaning. The engine's lock is held.
type Handler interface {
	// Sample takes a PERF_RECORD_SAMPLE. The pointers are valid only during the call.
	Sample(from ingest.Origin, raw *perf.Sample, stack *resolve.Sample)
	// Missed says that records of a CPU are missing: they were lost, or it had no ring yet.
	Missed(cpu int32)
}

// SwitchHandler is a Handler that also wants to know when each thread leaves a CPU and returns to one.
type SwitchHandler interface {
	Switch(change perf.Switch, cpu int32, at perf.Time)
}

// ProbeHandler is a Handler whose samples are written by BPF programs on probes of its own.
type ProbeHandler interface {
	// Connect gives it the program that copies stacks, which may be nil. It returns what takes the events.
	Connect(capturer *bpf.Program) (perf.Output, error)
	// Changed says that a tracked process has begun, mapped a file or ended.
	Changed(pid int32)
}

// Open implements sampler.Driver.
func (d *Driver) Open(def sampler.Definition, sink *ingest.Sink) (sampler.Sampler, error) {
	s, err := d.OpenWith(def, sink.Pipeline, &periodic{sink, uint64(def.Options.Period)})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// periodic stores each sample as it comes.
type periodic struct {
	sink   *ingest.Sink
	period uint64 // for records that have none
}

func (h *periodic) Sample(from ingest.Origin, raw *perf.Sample, stack *resolve.Sample) {
	h.sink.Add(from, stack, ingest.Weight{Samples: 1, Value: cmp.Or(raw.Period, h.period)})
}

func (*periodic) Missed(int32) {}
