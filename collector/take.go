package collector

import (
	"cmp"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

// origin is all of a sample but its stack and its weight.
type origin struct {
	time           perf.Time
	process        *procs.Process
	tid, cpu       int32
	thread, cgroup string
}

// take names a sample and stores it, at once or when its names are ready.
func (e *engine) take(s *source, raw *perf.Sample) {
	k := s.counter
	from, ok := e.originOf(raw)
	if !ok {
		return
	}
	if s.waits != nil {
		if raw.PID > 0 && raw.TID > 0 { // otherwise it is outside our namespace, or leaving for good
			e.beginWait(s, &wait{from: from}, e.toResolve(k, raw, from.process))
		}
		return
	}
	if raw.Time < k.since {
		return
	}
	k.taken++
	into, images, value := k.recording, k.images, cmp.Or(raw.Period, s.sampling.Period)
	if from.process.Outside {
		e.store(into, images, from, &resolve.Stack{}, 1, value)
		return
	}
	sample := e.toResolve(k, raw, from.process)
	if from.process.Code.Resolve(sample, &e.stack) {
		e.store(into, images, from, &e.stack, 1, value)
		return
	}
	e.seen.deferred(&s.rhythm, from.process.Code.Calm())
	from.process.Code.Defer(sample, func(stack *resolve.Stack) { e.store(into, images, from, stack, 1, value) })
}

func (e *engine) originOf(raw *perf.Sample) (origin, bool) {
	pid, tid := raw.PID, raw.TID
	if pid < 0 { // a task's last moments, when it has given up its ids
		pid = e.exiting[raw.CPU]
	}
	if pid == 0 {
		// Only clocks leave the idle task out by themselves.
		return origin{raw.Time, e.table.Outside(), 0, raw.CPU, store.OutsideName, store.OutsideName}, !e.seesAll
	}
	p := e.table.Sampled(pid, raw.Time)
	if tid <= 0 {
		tid = p.LastThreadToExit()
	}
	cgroup := cgroups.Unknown
	if raw.Cgroup != 0 {
		cgroup = e.cgroups.Path(raw.Cgroup, pid)
	}
	return origin{raw.Time, p, tid, raw.CPU, p.Thread(tid), cgroup}, true
}

func (e *engine) toResolve(k *counter, raw *perf.Sample, p *procs.Process) *resolve.Sample {
	e.sample = resolve.Sample{
		Time: resolve.Time(raw.Time), IP: raw.IP, InKernel: raw.InKernel, InGuest: raw.InGuest,
		KernelChain: raw.KernelChain, UserChain: raw.UserChain, Registers: raw.Registers, Stack: raw.Stack,
		Depth: int(cmp.Or(k.options.Depth, option.DefaultDepth)), Untracked: !e.table.Tracked(p),
	}
	return &e.sample
}

func (e *engine) store(into *recording, images imageFilter, from origin, stack *resolve.Stack, count, value uint64) {
	if !images.keeps(from.process, stack) {
		return
	}
	a := &e.adapter
	a.sites = stack.Sites
	a.sample = store.Sample{
		Time: store.Time(from.time), Process: &from.process.Process, TID: from.tid, Labels: label.Values{label.Thread: from.thread, label.Cgroup: from.cgroup},
		CPU: from.cpu, Count: count, Value: value, Stack: a, Truncated: stack.Truncated,
	}
	into.samples.Add(&a.sample)
	into.stored = true
}
