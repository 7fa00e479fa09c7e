package report

import (
	"time"

	"github.com/proffs/proffs/collector"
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

func processStatus(q *query) ([]byte, error) {
	id := q.path.process()
	info, ok := q.view.ProcessInfo(id.pid, id.back)
	if !ok && id.back == 0 {
		info, ok = q.Process(id.pid)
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
	if info.End.IsZero() {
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
	return b, nil
}
