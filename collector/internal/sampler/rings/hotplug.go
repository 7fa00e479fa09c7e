package rings

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
)

// AddCPUs implements sampler.CPUAdder. It leaves the open events as they are, so that no sample or count is lost.
func (s *Sampler) AddCPUs(online []int) (fresh []int, err error) {
	onlinings := s.driver.Machine.Onlinings(online)
	var added, returned []int
	for _, cpu := range online {
		switch earlier, known := s.onlinings[cpu]; {
		case known && earlier != onlinings[cpu]:
			returned = append(returned, cpu)
		case !known && s.def.Launcher == 0: // only inheritance tells which processes are a launched command's
			added = append(added, cpu)
		}
	}
	if fresh = slices.Concat(returned, added); len(fresh) == 0 {
		return nil, nil
	}
	if err = s.reopenOn(returned); err == nil && added != nil {
		var more *eventSet
		if more, err = s.openOn(added); err == nil {
			s.driver.Host.Do(func() { s.merge(more) })
		}
	}
	if err != nil {
		s.uncovered.Store(&fresh)
		return fresh, err
	}
	s.uncovered.Store(nil)
	for _, cpu := range fresh {
		s.onlinings[cpu] = onlinings[cpu]
	}
	s.driver.Host.Wake()
	return fresh, nil
}

// reopenOn is for CPUs that have been offline.
func (s *Sampler) reopenOn(cpus []int) error {
	for _, events := range []*perf.Events{s.tracker, s.events} {
		if events == nil || cpus == nil {
			continue
		}
		if missed, err := events.Reopen(cpus); err != nil {
			return s.driver.explainOpen(err, s.def)
		} else if !missed { // the events of tasks have gone on
			continue
		}
		s.driver.Host.Do(func() {
			if s.running {
				events.Enable()
			}
			for _, cpu := range cpus {
				s.handler.Missed(int32(cpu))
			}
		})
	}
	return nil
}

// openOn returns a set with no events if the target's processes have all exited.
func (s *Sampler) openOn(cpus []int) (*eventSet, error) {
	if err := sampler.CheckDescriptors(); err != nil {
		return nil, err
	}
	var sources []perf.Source
	if s.def.Options.CPUs == nil { // those of cpu= were all online from the start
		sources, _ = onCPUs(s.probe.event, nil, cpus) // a PMU that does not reach them leaves only the tracker to open
	}
	more := &eventSet{cpus: cpus}
	err := more.open(request{s.driver, s.def, sources, s.sampling})
	if err == nil {
		err = sampler.CheckDescriptors()
	}
	if err != nil {
		more.closeEvents()
		if refusal.CauseOf(err) != refusal.NoProcess {
			return nil, s.driver.explainOpen(err, s.def)
		}
	}
	return more, nil
}

// merge takes over another set. The engine's lock is held.
func (s *Sampler) merge(more *eventSet) {
	s.cpus = slices.Concat(s.cpus, more.cpus)
	if more.events == nil {
		return
	}
	s.addStreams(more)
	for _, pair := range [][2]*perf.Events{{s.tracker, more.tracker}, {s.events, more.events}} {
		if old, added := pair[0], pair[1]; old != nil {
			if s.running {
				added.Enable()
			}
			s.driver.poller.Watch(old, false) // so that the next Tick watches all of its rings anew
			old.Merge(added)
		}
	}
	for _, cpu := range more.cpus {
		s.handler.Missed(int32(cpu))
	}
}
