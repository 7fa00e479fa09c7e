// Package status words what a counter says of itself beside its samples: its status lines and its notes.
package status

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/rings"
	"github.com/proffs/proffs/collector/internal/session"
)

// Describe returns a counter as readers and sessions get it. It may block.
func Describe(k engine.Snapshot, features perf.Features, namesComplete bool) session.Counter {
	event := k.Definition.Event
	return session.Counter{
		Name: k.Name, Event: event.Name, Unit: event.Unit, Count: k.Stats.Count,
		Status: lines(k, features), Notes: notes(k, namesComplete), Samples: k.Samples,
	}
}

// Fields returns options or settings as status lines.
func Fields(assignments []option.Assignment) []session.Field {
	list := make([]session.Field, len(assignments))
	for i, a := range assignments {
		list[i] = session.Field(a)
	}
	return list
}

// Number returns a status line that holds a count.
func Number(key string, n uint64) session.Field {
	return session.Field{Key: key, Value: strconv.FormatUint(n, 10)}
}

func lines(k engine.Snapshot, features perf.Features) []session.Field {
	state := "stopped"
	if k.Running {
		state = "running"
	}
	status := slices.Concat([]session.Field{{Key: "state", Value: state}}, Definition(k, features), []session.Field{
		Number("since", uint64(time.Unix(0, int64(k.Samples.Since)+k.Samples.WallOffset).Unix())),
		Number("lost", k.Stats.Lost),
		Number("throttled", k.Stats.Throttled),
		Number("time_enabled", k.Stats.Enabled),
		Number("time_running", k.Stats.Running),
	})
	if k.Definition.Event.Kind.Traits().Memory {
		pct := 100 * float64(k.Stats.InProbes) / float64(max(k.Stats.Busy, 1))
		status = append(status, session.Field{Key: "overhead_pct", Value: strconv.FormatFloat(pct, 'f', 1, 64)})
	}
	if k.StopReason != "" {
		status = append(status, session.Field{Key: "stop_reason", Value: k.StopReason})
	}
	return status
}

// Definition returns the status lines that say what a counter counts, and how.
func Definition(k engine.Snapshot, features perf.Features) []session.Field {
	def, options := k.Definition, k.Definition.Effective()
	if !features.Kernel {
		options.Kernel = option.Off
	}
	if options.BPF, options.StackBytes = option.BPFOff, k.Capture.StackBytes; k.Capture.BPF {
		options.BPF = option.BPFOn
	}
	status := []session.Field{{Key: "event", Value: def.Event.Name}, {Key: "unit", Value: def.Event.Unit}}
	status = append(status, Fields(options.Assignments())...)
	if !k.Capture.BPF {
		status = append(status, session.Field{Key: "bpf_reason", Value: k.Capture.Reason})
	}
	return append(status, session.Field{Key: "scope", Value: scope(def, features)})
}

func scope(def sampler.Definition, features perf.Features) string {
	switch {
	case def.Launcher != 0:
		return "command"
	case def.Roots != nil:
		return "pid"
	case def.Options.Cgroup != "":
		return "cgroup"
	case features.WholeMachine:
		return "machine"
	}
	return "own processes; for the whole machine, " + rings.PrivilegeHint(0)
}

// IncompleteNames is the note for a read that could not wait for all names.
const IncompleteNames = "debug information is still being read, so some names, inlined functions and lines are missing; read again"

func notes(k engine.Snapshot, namesComplete bool) (notes []string) {
	switch def := k.Definition; {
	case def.Options.CountOnly:
		notes = append(notes, "this counter is count-only, so it takes no samples; read its file count")
	case !k.Ran:
		notes = append(notes, "this counter is stopped; write start to its ctl")
	case def.Options.Images != nil && k.Taken > 0 && !k.Stored:
		notes = append(notes, fmt.Sprintf(
			"image= has kept none of the %d samples taken; give a name that programs or images shows on a counter without it", k.Taken))
	case def.Roots != nil && k.Taken == 0 && def.Roots.Gone():
		notes = append(notes, "the processes of pid= have exited; set pid= to live ones")
	}
	if k.StopReason != "" {
		notes = append(notes, "this counter stopped itself: "+k.StopReason)
	}
	if k.Threshold > 0 {
		notes = append(notes, "there were too many live samples for the setting memory, so some were dropped at random and the others weigh more; "+
			"amounts are still unbiased, but as coarse as with period="+strconv.FormatUint(k.Threshold, 10))
	}
	if k.Problems != nil {
		notes = append(notes, k.Problems()...)
	}
	notes = slices.Concat(notes, k.Driver.Notes(k.Definition, k.Stats), ownHeapNotes(k))
	if !namesComplete {
		notes = append(notes, IncompleteNames)
	}
	return notes
}
