package rings

import (
	"fmt"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// Notes implements sampler.Driver.
func (d *Driver) Notes(def sampler.Definition, stats sampler.Stats) []string {
	var notes []string
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if stats.PrivilegedExecs > 0 {
		add("a setuid or otherwise privileged program was run, and the kernel hides it and its children from this counter; " +
			"count the whole machine or a cgroup, as root")
	}
	if stats.Lost > 0 && stats.Overflows == 0 {
		add("%d samples were lost, though no ring was full; the kernel drops a few by itself, so a larger ring will not help", stats.Lost)
	} else if stats.Lost > 0 {
		add("%d samples were lost, as they came faster than they were read; lower the rate or stack-bytes, or raise ring", stats.Lost)
	}
	if stats.Crowded > 0 {
		add("%d stacks were cut short so that their samples would fit in a nearly full ring; lower the rate, or raise ring or memory", stats.Crowded)
	}
	if stats.Throttled > 0 {
		add("the kernel throttled this counter %d times, so some samples were not taken; lower the rate", stats.Throttled)
	}
	perThread := def.Roots != nil || def.Launcher != 0
	if def.Event.Kind == event.Hardware && stats.Running < stats.Enabled/100*99 && !perThread && len(def.Event.Encodings) == 1 {
		add("the event had a hardware counter for only %d%% of the time; run fewer counters at once", 100*stats.Running/stats.Enabled)
	}
	if missed := unsampledPercent(stats); missed > 0 {
		cause := "threads that ran for less than one period; raise hz, or use cgroup="
		if !d.Features.Kernel {
			cause = "the kernel, which only root may sample, or to threads that ran for less than one period"
		}
		add("%d%% of the CPU time has no samples: it went to %s", missed, cause)
		if !d.Features.NoSwap {
			add("before Linux 6.12, a parent can also lose its own samples to short-lived threads or children; use cgroup=")
		}
	}
	return notes
}

// mayMissShortThreads reports whether the sampler is a clock with a timer for each thread, as inherited events have. A
// thread that is shorter than the period is then counted, but never sampled.
func (s *Sampler) mayMissShortThreads() bool {
	return s.def.Event.Kind == event.Clock && s.tracker != nil && !s.tracksAll && !leavesModeOut(s.def.Options)
}

// unsampledPercent returns 0 if the difference is small.
func unsampledPercent(stats sampler.Stats) uint64 {
	const leastDue, leastPercent = 20, 20
	if stats.Throttled > 0 || stats.Due < leastDue || stats.Arrived > stats.Due*(100-leastPercent)/100 {
		return 0
	}
	return 100 * (stats.Due - stats.Arrived) / stats.Due
}
