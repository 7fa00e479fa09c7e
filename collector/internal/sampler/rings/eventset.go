package rings

import (
	"errors"
	"os"
	"slices"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
)

// attachTries bounds the attempts to catch a family of processes at a moment when it starts no thread.
const attachTries = 3

// eventSet is an event and its tracker, opened for a counter's target on some CPUs.
type eventSet struct {
	cpus    []int
	events  *perf.Events
	tracker *perf.Events // nil if no samples are taken

	members   func() []int32 // the processes that it covers now
	tracksAll bool           // the tracker covers the whole machine; otherwise both events are inherited
	cgroupID  uint64         // of cgroup=, when the events were opened
}

// request is what to open.
type request struct {
	driver   *Driver
	def      sampler.Definition
	sources  []perf.Source
	sampling perf.Sampling
}

// open opens the events on the definition's target.
func (s *eventSet) open(r request) error {
	hierarchy, cgroup := r.driver.Hierarchy, r.def.Options.Cgroup
	switch {
	case r.def.Launcher != 0:
		s.members = func() []int32 { return nil }
		return s.openToFit(r, perf.Target{Threads: []int32{r.def.Launcher}, FromExec: true})
	case cgroup != "":
		dir, err := hierarchy.Open(cgroup)
		if err != nil {
			return err
		}
		defer dir.Close()
		s.cgroupID = hierarchy.ID(cgroup)
		s.members, s.tracksAll = func() []int32 { return hierarchy.Members(cgroup) }, true
		return s.openToFit(r, perf.Target{Cgroup: dir})
	case r.def.Roots != nil:
		s.members = r.def.Roots.Members
	case r.driver.Features.WholeMachine:
		s.members, s.tracksAll = procs.Everyone, true
		return s.openToFit(r, perf.Target{})
	default:
		s.members = func() []int32 { return procs.OwnedBy(uint32(os.Getuid())) } // all that this user may watch
	}
	return s.attachThreads(r)
}

// attachThreads opens events that are inherited. A thread born meanwhile may or may not have inherited them, and
// opening them for it too could count it twice, so the only cure is to start again.
func (s *eventSet) attachThreads(r request) error {
	list := func() (threads []int32) {
		for _, pid := range s.members() {
			threads = append(threads, procs.Threads(pid)...)
		}
		slices.Sort(threads)
		return threads
	}
	threads := list()
	for try := 1; ; try++ {
		if len(threads) == 0 {
			return refusal.New(refusal.NoProcess, "the processes of pid= have exited; set pid= to live ones")
		}
		// Those that were named must be ours to watch; a descendant that is not, such as a sudo, is passed over.
		if err := s.openToFit(r, perf.Target{Threads: threads, Required: r.def.Options.PIDs}); err != nil {
			return err
		}
		had := threads
		threads = list()
		isNew := func(tid int32) bool { return !procs.Has(had, tid) }
		if try == attachTries || !slices.ContainsFunc(threads, isNew) {
			return nil
		}
		s.closeEvents()
	}
}

// openToFit halves the rings until they fit in the memory that may be locked. Small rings for all CPUs are better than
// whole ones for the first few, and a tracker's must leave room for the samples'.
func (s *eventSet) openToFit(r request, target perf.Target) error {
	sampling, trackerBytes := &r.sampling, trackerRingBytes(len(s.cpus), r.driver.Features)
	for {
		err := s.openOnce(r, target, trackerBytes)
		switch {
		case !errors.Is(err, perf.ErrLockedMemory):
			return err
		case sampling.RingBytes > max(2*trackerBytes, 4*sampling.LargestBytes()):
			sampling.RingBytes /= 2
		case trackerBytes > leastTrackerBytes:
			trackerBytes /= 2
		case sampling.RingBytes > 2*sampling.LargestBytes():
			sampling.RingBytes /= 2
		default:
			return err
		}
		s.closeEvents()
	}
}

func (s *eventSet) openOnce(r request, target perf.Target, trackerBytes int) (err error) {
	features := r.driver.Features
	if r.sampling.Hz != 0 || r.sampling.Period != 0 {
		tracked := target
		tracked.Cgroup = nil // a process can move into a cgroup with all that it has mapped
		if s.tracker, err = perf.Track(s.cpus, trackerBytes, tracked, features); err != nil {
			return err
		}
	}
	if s.events, err = perf.Open(r.sources, r.sampling, target, features); err != nil || !r.def.Event.Kind.Traits().ProbesFile || len(r.sources) == 0 {
		return err
	}
	return s.events.KeepUprobe(r.sources[0], target)
}

func (s *eventSet) closeEvents() {
	for _, events := range []*perf.Events{s.events, s.tracker} {
		if events != nil {
			events.Close()
		}
	}
	s.events, s.tracker = nil, nil
}
