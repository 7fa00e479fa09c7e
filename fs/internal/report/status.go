package report

import (
	"cmp"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

func samples(q *query) ([]byte, error) { return []byte(text.Int(q.summary.Samples) + "\n"), nil }

func value(q *query) ([]byte, error) { return []byte(text.Int(q.summary.Value) + "\n"), nil }

// unixSecond is how status files give a time, so that it can go straight into time/FROM-TO.
func unixSecond(t time.Time) string { return text.Int(t.Unix()) }

// Status returns a counter's status: the collector's keys, and those that count the samples that the reader sees.
func Status(profile collector.Profile) []collector.Field {
	summary := profile.View.Summary()
	fields := append([]collector.Field(nil), profile.Status...)
	if !summary.HistoryFrom.IsZero() {
		fields = append(fields, collector.Field{Key: "history_from", Value: unixSecond(summary.HistoryFrom)})
	}
	return append(fields,
		collector.Field{Key: "samples", Value: text.Int(summary.Samples)},
		collector.Field{Key: "unknown", Value: text.Int(summary.Unknown)},
		collector.Field{Key: "ambiguous", Value: text.Int(summary.Ambiguous)},
		collector.Field{Key: "truncated", Value: text.Int(summary.Truncated)},
	)
}

// isSameRun reports whether the live holder of a PID is the process that a counter knows. A stopped counter sees neither
// an exec nor a new holder. /proc gives the time of the fork, in ticks, where the counter may have that of an exec.
func isSameRun(known, live view.ProcessInfo) bool {
	return live.Program == known.Program && live.Start.Before(known.Start.Add(time.Second/4))
}

func processStatus(q *query) ([]byte, error) {
	id := q.path.process()
	info, ok := q.view.ProcessInfo(id.pid, id.back)
	whereMostRan(q.Profile.View.Process(id.pid, id.back), &info)
	running := info.End.IsZero()
	if q.Profile.Past && running { // its files need not have seen it end
		live, found := q.Process(id.pid)
		running = found && isSameRun(info, live)
	} else if id.back == 0 && running {
		live, found := q.Process(id.pid)
		if !ok {
			info, ok = live, found
		} else if found && isSameRun(info, live) { // it may have rewritten its title, or moved, since it was last sampled
			info.Cmdline = cmp.Or(live.Cmdline, info.Cmdline)
			info.Cgroup, info.Container, info.Pod, info.Service = live.Cgroup, live.Container, live.Pod, live.Service
		}
	}
	var b []byte
	add := func(key, value string) { b = text.AppendField(b, key, value) }
	if !ok {
		add("state", "unknown")
		add("hint", "no such process is known here; the file processes lists those with samples")
		return b, nil
	}
	add("name", info.Name)
	add("cmdline", info.Cmdline)
	add("program", info.Program)
	add("uid", text.Int(info.UID))
	add("parent", text.Int(info.Parent))
	if running {
		add("state", "running")
	} else {
		add("state", "exited")
	}
	// A time that is unknown, or yet to come, has its key and no value.
	for _, t := range []struct {
		key string
		at  time.Time
	}{{"start", info.Start}, {"end", info.End}} {
		if t.at.IsZero() {
			add(t.key, "")
		} else {
			add(t.key, unixSecond(t.at))
		}
	}
	if info.NSPID != 0 && info.NSPID != info.PID {
		add("ns_pid", text.Int(info.NSPID))
	}
	add("cgroup", cmp.Or(info.Cgroup, view.UnknownName))
	add("container", cmp.Or(info.Container, view.UnknownName))
	add("pod", cmp.Or(info.Pod, absent))
	add("service", cmp.Or(info.Service, view.UnknownName))
	return b, nil
}
