package rings

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/resolve"
)

// OpenWith is Open for a sampler whose records go to the given handler.
func (d *Driver) OpenWith(def sampler.Definition, pipeline *ingest.Pipeline, handler Handler) (*Sampler, error) {
	s := &Sampler{
		driver: d, def: def, pipeline: pipeline, handler: handler,
		fill: fillRate{interval: def.Interval(), steady: def.Event.Kind == event.Clock},
	}
	err := sampler.CheckDescriptors()
	if err == nil {
		err = s.open()
	}
	if err == nil {
		err = sampler.CheckDescriptors()
	}
	if err != nil {
		s.Close()
		return nil, d.explainOpen(err, def)
	}
	s.addStreams(&s.eventSet)
	if d.OwnsProcess && s.tracker != nil {
		raiseProcsFor(s.sampling, def.Interval())
	}
	return s, nil
}

func (s *Sampler) open() (err error) {
	d, def := s.driver, s.def
	if err := checkPrivilege(def, d.Features); err != nil {
		return err
	}
	if s.cpus, err = d.Machine.OnlineCPUs(); err != nil {
		return err
	}
	s.onlinings = d.Machine.Onlinings(s.cpus)
	if s.probe, err = install(d.Machine, def); err != nil {
		return err
	}
	sources, err := onCPUs(s.probe.event, def.Options.CPUs, s.cpus)
	if err != nil {
		return err
	}
	if rings := def.Options.RingBytes * int64(len(s.cpus)); rings > d.Host.Settings().Memory/2 {
		return refusal.New(refusal.OutOfRange,
			"the rings of %d CPUs would take %d MiB, over half of the setting memory; lower ring, or raise that", len(s.cpus), rings>>20)
	}
	if s.capture, err = d.newCapture(def); err != nil {
		return err
	}
	s.sampling = d.sampling(def, len(s.cpus), s.capture.program)
	_, s.sampling.Switches = s.handler.(SwitchHandler)
	if s.prober, s.sampling.Layout.Raw = s.handler.(ProbeHandler); s.prober != nil {
		s.sampling.Period, s.sampling.Layout.Period = 1, true // which tells its samples from side records
		if s.sampling.Output, err = s.prober.Connect(s.capture.program); err != nil {
			return err
		}
	}
	return s.eventSet.open(request{d, def, sources, s.sampling})
}

func onCPUs(e event.Event, chosen, online []int) ([]perf.Source, error) {
	for _, cpu := range chosen {
		if !slices.Contains(online, cpu) {
			return nil, refusal.New(refusal.OutOfRange, "CPU %d is not online; the online ones are %v", cpu, online)
		}
	}
	var sources []perf.Source
	for _, encoding := range e.Encodings {
		cpus := slices.DeleteFunc(slices.Clone(online), func(cpu int) bool {
			return (chosen != nil && !slices.Contains(chosen, cpu)) || (encoding.CPUs != nil && !slices.Contains(encoding.CPUs, cpu))
		})
		if len(cpus) > 0 {
			sources = append(sources, perf.Source{
				Type: encoding.Type, Config: encoding.Config, Config1: encoding.Config1, Config2: encoding.Config2, CPUs: cpus,
			})
		}
	}
	if len(sources) == 0 {
		return nil, refusal.New(refusal.Invalid, "%s cannot be counted on the CPUs of cpu=; drop that option", e.Name)
	}
	return sources, nil
}

func (d *Driver) sampling(def sampler.Definition, cpus int, program *bpf.Program) perf.Sampling {
	o := def.Effective()
	s := perf.Sampling{
		Hz: uint64(o.Hz), Period: uint64(o.Period), Filter: o.Filter,
		NoKernel: o.Kernel == option.Off || !d.Features.Kernel, NoUser: o.User == option.Off,
		Layout: perf.Layout{Period: o.Hz != 0 || o.Period == 1, Callchain: o.Stacks != option.NoStacks, Cgroup: d.Features.Cgroups},
	}
	if o.Stacks == option.Auto {
		s.Layout.Registers = resolve.RegisterMask
		s.Layout.StackBytes = uint32(min(o.StackBytes, option.MaxStackBytes) &^ 7)
	}
	if program != nil {
		s.Program, s.Layout.StackBytes = program, 0
	}
	s.RingBytes = sampleRingBytes(wantedRingBytes(def.Interval(), s), cpus, int(d.Host.Settings().Memory), d.Host.BufferBytes())
	if o.RingBytes != 0 {
		s.RingBytes = powerOfTwo(int(o.RingBytes))
	}
	return s
}
