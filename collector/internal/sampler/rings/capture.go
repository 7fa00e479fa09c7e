package rings

import (
	"cmp"
	"errors"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
)

// kernelStackBytes is option.MaxStackBytes as users know it.
const kernelStackBytes = 64 << 10

// crowdedStackBytes is what a clock copies of a stack when its ring is nearly full. Its samples come at a steady rate, so that
// gives a late reader several times as long. Other events can outrun any reader, and whole stacks of some are of more use then.
const crowdedStackBytes = 512

// capture is how a counter gets its stacks: through a BPF program, or as the kernel's copy of a fixed size.
type capture struct {
	sampler.Capture
	program *bpf.Program // nil without BPF
	traced  bool
}

// newCapture fails only under bpf=on.
func (d *Driver) newCapture(def sampler.Definition) (capture, error) {
	o := def.Effective()
	most := cmp.Or(def.Options.StackBytes, option.MaxLiveStackBytes)
	config := bpf.Config{
		Tracepoint: def.Event.Kind.Traits().Traced, PerTask: def.Launcher != 0 || def.Roots != nil,
		MostBytes: int(most), BlindBytes: int(o.StackBytes), GrantedBytes: int(min(o.StackBytes, kernelStackBytes)),
		Called: def.Event.Kind.Traits().Memory, Wake: d.Host.Wake,
	}
	if config.LeastBytes = config.GrantedBytes; def.Event.Kind == event.Clock {
		config.LeastBytes = min(config.LeastBytes, crowdedStackBytes)
	}
	if o.Cgroup != "" {
		config.Cgroup = d.Hierarchy.ID(o.Cgroup)
	}
	err := d.whyNoBPF(def)
	if err == nil {
		var program *bpf.Program
		if program, err = d.BPF.Load(config); err == nil {
			return capture{sampler.Capture{BPF: true, StackBytes: most}, program, config.Tracepoint}, nil
		}
	}
	if o.BPF == option.BPFOn {
		return capture{}, refusal.New(cmp.Or(refusal.CauseOf(err), refusal.Unsupported), "bpf=on cannot be had: %v; use bpf=auto to do without", err)
	}
	if d.BPF != nil && !o.CountOnly {
		d.BPF.Walkers.NoteOff(err)
	}
	return capture{Capture: sampler.Capture{Reason: err.Error(), StackBytes: min(o.StackBytes, kernelStackBytes)}}, nil
}

func (d *Driver) whyNoBPF(def sampler.Definition) error {
	o, traits := def.Effective(), def.Event.Kind.Traits()
	switch {
	case o.BPF == option.BPFOff || d.BPF == nil:
		return errors.New("the counter has bpf=off")
	case o.CountOnly:
		return errors.New("a count-only counter takes no samples")
	case o.Stacks != option.Auto:
		return errors.New("the counter has stacks=" + string(o.Stacks))
	case traits.IsProbe() && !traits.Memory:
		return errors.New("a probe's samples are taken without BPF")
	case !d.Features.WholeMachine:
		return bpf.ErrPrivilege
	case traits.Traced && o.Cgroup != "" && d.Hierarchy.IsVersion1():
		return errors.New("at a tracepoint, BPF cannot tell which version 1 cgroup a task is in")
	case traits.Traced && o.BPF == option.BPFAuto && (o.Filter != "" || o.Period != 1):
		return errors.New("BPF would run at every hit of the tracepoint, sampled or not; give bpf=on to have it all the same")
	}
	return nil
}

func (c *capture) setRunning(running bool) {
	if c.program != nil {
		c.program.SetRunning(running)
	}
}

func (c *capture) close() {
	if c.program != nil {
		c.program.Close()
	}
}

// lostSamples leaves out the side records that PERF_RECORD_LOST counts too. One that is lost takes its sample with
// it, except at a tracepoint, where the program would drop the hit for other profilers as well.
func (c *capture) lostSamples(events *perf.Events, counts perf.Counts) (uint64, error) {
	if c.traced {
		return counts.Lost, nil
	}
	dropped, err := events.SideLost()
	return counts.Lost + dropped, err
}
