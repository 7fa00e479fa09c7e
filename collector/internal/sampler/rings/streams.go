package rings

import (
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/resolve"
)

// addStreams makes a stream of each ring of a set.
func (s *Sampler) addStreams(set *eventSet) {
	if set.tracker == nil {
		return
	}
	for _, ring := range set.events.Rings() {
		s.streams = append(s.streams, &sampleStream{ringReader{ring: ring}, s})
	}
	for _, ring := range set.tracker.Rings() {
		s.streams = append(s.streams, &trackerStream{ringReader{ring: ring}, s})
	}
}

// ringReader is the half of a sampler.Stream that both kinds of ring share.
type ringReader struct {
	ring   *perf.Ring
	record perf.Record // the oldest
}

func (r *ringReader) Poll() (perf.Time, bool) { return r.moveTo(r.ring.Poll()) }

func (r *ringReader) Next() (perf.Time, bool) { return r.moveTo(r.ring.Next()) }

func (r *ringReader) moveTo(record perf.Record) (perf.Time, bool) {
	if r.record = record; record == nil {
		return 0, false
	}
	return record.Time(), true
}

type sampleStream struct {
	ringReader
	sampler *Sampler
}

// decoded is reused for each sample, so that the hot path allocates nothing.
type decoded struct {
	raw   perf.Sample
	stack resolve.Sample
}

func (r *sampleStream) Apply() {
	s, record := r.sampler, r.record
	s.pipeline.Activity.Sampled(s.fill.interval, s.capture.BPF)
	s.fill.add(len(record))
	switch record.Type() {
	case unix.PERF_RECORD_SAMPLE:
		s.applySample(r.ring, record)
	case unix.PERF_RECORD_LOST:
		lost, _ := record.Lost()
		s.lostRecords += lost
		s.handler.Missed(record.CPU())
	case unix.PERF_RECORD_LOST_SAMPLES: // by the hardware, which the event's own count of losses leaves out
		lost, _ := record.LostSamples()
		s.stats.Lost += lost
	case unix.PERF_RECORD_THROTTLE:
		s.stats.Throttled++
	case unix.PERF_RECORD_SWITCH, unix.PERF_RECORD_SWITCH_CPU_WIDE:
		s.handler.(SwitchHandler).Switch(record.Switch(), record.CPU(), record.Time())
	}
}

func (s *Sampler) applySample(ring *perf.Ring, record perf.Record) {
	raw := &s.decoded.raw
	if !record.Sample(s.sampling.Layout, raw) {
		s.stats.Lost++
		return
	}
	s.samples++
	var captured bpf.Captured
	if program := s.capture.program; program != nil {
		captured = program.Read(ring, raw)
		defer program.Wipe()
		raw.Stack = captured.Stack
	}
	if from, ok := s.pipeline.OriginOf(raw); ok {
		s.decoded.stack = resolve.Sample{
			Time: raw.Time, IP: raw.IP, InKernel: raw.InKernel, InGuest: raw.InGuest,
			KernelChain: raw.KernelChain, UserChain: raw.UserChain, Registers: raw.Registers, Stack: raw.Stack,
			KernelLink: raw.KernelLink, UserLink: raw.UserLink, Goroutine: captured.Goroutine, Walked: captured.Walked,
		}
		s.handler.Sample(from, raw, &s.decoded.stack)
	}
}

func (r *sampleStream) Next() (perf.Time, bool) {
	at, ok := r.ringReader.Next()
	if program := r.sampler.capture.program; program != nil {
		program.Released()
	}
	return at, ok
}

func (r *sampleStream) Lose() { r.sampler.stats.Lost++ }

type trackerStream struct {
	ringReader
	sampler *Sampler
}

func (r *trackerStream) Poll() (perf.Time, bool) {
	if whole, overflowed := r.ring.Overflowed(); overflowed {
		r.sampler.pipeline.AddGap(whole, perf.Now())
	}
	if r.ring.DropDamaged() {
		r.sampler.pipeline.Processes.Distrust(perf.Now())
	}
	return r.ringReader.Poll()
}

func (r *trackerStream) Apply() {
	s, p, record := r.sampler, r.sampler.pipeline, r.record
	at, minor := record.Time(), false
	defer func() { p.Activity.Tracked, p.Activity.Minor = p.Activity.Tracked || !minor, p.Activity.Minor || minor }()
	switch record.Type() {
	case unix.PERF_RECORD_MMAP2:
		if m, ok := record.Mmap(); ok {
			p.Processes.Map(m, at)
			process := p.Processes.Find(m.PID) // nil outside our namespace
			minor = process == nil || m.Inode == 0 && process.Code.Calm()
			p.Activity.NewCode = p.Activity.NewCode || m.PID > 0 && m.Inode != 0
			s.changed(m.PID, m.Inode != 0)
		}
	case unix.PERF_RECORD_COMM:
		if comm, ok := record.Comm(); ok {
			p.Processes.Comm(comm, at)
		}
	case unix.PERF_RECORD_FORK:
		if task, ok := record.Task(); ok {
			p.Processes.Fork(task, at)
			p.Activity.NewCode = p.Activity.NewCode || task.PID > 0 && task.PID == task.TID
			if family := s.def.Roots; family != nil {
				family.Fork(task, at)
			}
			s.changed(task.PID, task.PID == task.TID)
		}
	case unix.PERF_RECORD_EXIT:
		if task, ok := record.Task(); ok {
			p.NoteExit(record.CPU(), task.PID)
			// When an exec gives privilege, the kernel takes inherited events away and reports that as an exit.
			if process := p.Processes.Find(task.PID); process != nil && process.InExec() && !s.tracksAll {
				s.stats.PrivilegedExecs++
			}
			p.Processes.Exit(task, at)
			s.changed(task.PID, task.PID == task.TID)
		}
	case unix.PERF_RECORD_LOST:
		p.Processes.Distrust(at)
	case unix.PERF_RECORD_KSYMBOL:
		if symbol, ok := record.KernelSymbol(); ok && symbol.Removed {
			p.Resolver.RemoveKernelCode(symbol.Address)
		} else if ok {
			p.Resolver.AddKernelCode(symbol.Address, symbol.Size, symbol.Name)
		}
	case unix.PERF_RECORD_CGROUP:
		if id, path, ok := record.Cgroup(); ok {
			p.Cgroups.Announce(id, path)
		}
	}
}

func (s *Sampler) changed(pid int32, matters bool) {
	if s.prober != nil && pid > 0 && matters {
		s.prober.Changed(pid)
	}
}

func (r *trackerStream) Lose() {
	p := r.sampler.pipeline
	p.Processes.Distrust(p.Applied)
}
