package rings

import (
	"fmt"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/sampler"
)

// Notes implements sampler.Driver.
func (d *Driver) Notes(def sampler.Definition, stats sampler.Stats, taken uint64) []string {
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
	if stats.Throttled > 0 {
		add("the kernel throttled this counter %d times, so some samples were not taken; lower the rate", stats.Throttled)
	}
	perThread := def.Roots != nil || def.Launcher != 0
	if def.Event.Kind == event.Hardware && stats.Running < stats.Enabled/100*99 && !perThread && len(def.Event.Encodings) == 1 {
		add("the event had a hardware counter for only %d%% of the time; run fewer counters at once", 100*stats.Running/stats.Enabled)
	}
	if missed := unsampledPercent(def, stats, taken); missed > 0 && (perThread || !d.Features.WholeMachine) {
		cause := "threads that ran for less than one period; raise hz, or use cgroup="
		if !d.Features.Kernel {
			cause = "the kernel, which only root may sample, or to threads that ran for less than one period"
		}
		add("%d%% of the CPU time has no samples: it went to %s", missed, cause)
	}
	return notes
}

// unsampledPercent compares a clock's count with its samples. With inherited events each thread has a timer of its
// own, so one that is shorter than the period is never sampled. It returns 0 if the difference is small.
func unsampledPercent(def sampler.Definition, stats sampler.Stats, taken uint64) uint64 {
	const leastExpected, leastPercent = 20, 20
	if o := def.Options; def.Event.Kind != event.Clock || o.CountOnly || leavesModeOut(o) || stats.Throttled > 0 {
		return 0
	}
	expected, got := stats.Count/uint64(def.Interval()), taken+stats.Lost
	if expected < leastExpected || got > expected*(100-leastPercent)/100 {
		return 0
	}
	return 100 * (expected - got) / expected
}
