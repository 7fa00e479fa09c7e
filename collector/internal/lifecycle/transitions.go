package lifecycle

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// transitions moves counters between their states. The command lock is held for its methods.
type transitions struct {
	sync     engine.Sync
	log      *slog.Logger
	commands *sync.Mutex // that lock, for the end of for=
}

// create opens a counter's sampler even if it is paused, so that a mistake shows at once.
func (t transitions) create(name string, def sampler.Definition, driver sampler.Driver) error {
	k, images := t.sync.NewCounter(name, driver), ingest.NewImageFilter(def.Options.Images, def.By)
	s, err := k.Open(def)
	if err != nil {
		return err
	}
	if old, err := t.sync.Counters(name); err == nil {
		t.stopAndClose(old[0])
	}
	k.Define(def, images)
	k.Add()
	k.Attach(s)
	if def.Options.Paused == option.On {
		t.closeIfProbe(k)
	} else {
		t.run(k, deadlineOf(def))
	}
	return nil
}

func (t transitions) redefine(k *engine.Counter, def sampler.Definition, images ingest.ImageFilter) error {
	old := k.State()
	runs := def.Options.Paused == option.Off || (old.Running && def.Options.Paused != option.On)
	var s sampler.Sampler
	if !def.Options.SameEvents(def.Event.Kind, old.Definition.Options) || (runs && old.Sampler == nil) {
		var err error
		if s, err = k.Open(def); err != nil {
			return err
		}
		t.stopAndClose(k)
	} else if !runs {
		t.stop(k)
	}
	k.Define(def, images)
	if s != nil {
		k.Attach(s)
	}
	newFor := def.Options.For != old.Definition.Options.For
	switch {
	case !runs:
		t.closeIfProbe(k)
	case k.State().Running:
		if newFor {
			t.restartDeadline(k)
		}
	case old.Running && !newFor: // a new sampler, but the same run
		t.run(k, func() time.Time { return old.Deadline })
	default:
		t.run(k, deadlineOf(def))
	}
	return nil
}

func (t transitions) start(counters []*engine.Counter) error {
	opened := map[*engine.Counter]sampler.Sampler{}
	for _, k := range counters {
		state := k.State()
		if state.Sampler != nil {
			continue
		}
		s, err := k.Open(state.Definition)
		if err != nil {
			for _, s := range opened {
				s.Close()
			}
			return err
		}
		opened[k] = s
	}
	for _, k := range counters {
		if s := opened[k]; s != nil {
			k.Attach(s)
		}
		if state := k.State(); state.Running {
			t.restartDeadline(k)
		} else {
			t.run(k, deadlineOf(state.Definition))
		}
	}
	return nil
}

// run enables the tracker first, then reads /proc, and samples last. So whatever a sample finds mapped is known.
// deadline is asked once the sampling has begun.
func (t transitions) run(k *engine.Counter, deadline func() time.Time) {
	if tracker := k.State().Sampler.Info().Tracker; tracker != nil {
		tracker.Enable()
		t.sync.Scan(tracker.Members())
	}
	k.Start()
	if !t.setDeadline(k, deadline()) { // its sampler has given up already
		t.stop(k)
	}
}

// deadlineOf tells when a run that begins now ends, or the zero time.
func deadlineOf(def sampler.Definition) func() time.Time {
	return func() time.Time {
		if length := def.Effective().For; length != 0 {
			return time.Now().Add(length)
		}
		return time.Time{}
	}
}

// setDeadline returns false if an earlier deadline has halted the counter already.
func (t transitions) setDeadline(k *engine.Counter, at time.Time) bool {
	return k.SetDeadline(at, func() {
		t.commands.Lock()
		defer t.commands.Unlock()
		if k.State().Halted { // otherwise a command has come first, and has stopped or restarted it
			t.stop(k)
		}
	})
}

// restartDeadline begins the time of for= anew on a running counter.
func (t transitions) restartDeadline(k *engine.Counter) {
	if deadline := deadlineOf(k.State().Definition); !t.setDeadline(k, deadline()) {
		t.sync.Samples(engine.StopTimeout)
		t.run(k, deadline)
	}
}

func (t transitions) stop(counters ...*engine.Counter) {
	counters = slices.DeleteFunc(slices.Clone(counters), func(k *engine.Counter) bool { return !k.State().Running })
	if len(counters) == 0 {
		return
	}
	for _, k := range counters {
		k.Halt()
	}
	t.sync.Samples(engine.StopTimeout)
	for _, k := range counters {
		k.FinishStop()
	}
	for _, k := range counters {
		if tracker := k.State().Sampler.Info().Tracker; tracker != nil {
			tracker.Disable()
		}
		t.closeIfProbe(k)
	}
	// Some processes may now go untracked, and nothing tells which.
	if trackers := t.trackers(); !slices.ContainsFunc(trackers, sampler.Tracker.TracksAll) {
		t.rescan(trackers)
		t.sync.Pipeline().Resolver.DoubtKernelCode()
	}
}

// trackers lists those of the running counters.
func (t transitions) trackers() (trackers []sampler.Tracker) {
	for _, k := range t.sync.All() {
		if state := k.State(); state.Running && state.Sampler.Info().Tracker != nil {
			trackers = append(trackers, state.Sampler.Info().Tracker)
		}
	}
	return trackers
}

// rescan reads the trackers' processes from /proc again, and distrusts the mappings of all others.
func (t transitions) rescan(trackers []sampler.Tracker) {
	var pids []int32
	for _, tracker := range trackers {
		pids = append(pids, tracker.Members()...)
	}
	t.sync.Pipeline().Processes.Rescan(slices.Compact(slices.Sorted(slices.Values(pids))))
}

// closeIfProbe takes a stopped probe out of the kernel.
func (t transitions) closeIfProbe(k *engine.Counter) {
	if k.State().Definition.Event.Kind.Traits().IsProbe() {
		t.closeSampler(k)
	}
}

func (t transitions) stopAndClose(k *engine.Counter) {
	t.stop(k)
	t.closeSampler(k)
}

func (t transitions) closeSampler(k *engine.Counter) {
	s, err := k.Detach()
	if err != nil {
		t.log.Warn("a count is short", "counter", k.Name, "error", err)
	}
	if s != nil {
		s.Close()
	}
}

func (t transitions) remove(k *engine.Counter) {
	t.stopAndClose(k)
	k.Remove()
}
