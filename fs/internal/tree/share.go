package tree

import (
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/report"
)

// shareOf returns what a user who does not control the mount may know of a counter. It copies what is known to be
// harmless, so that a new field or status key is hidden until someone decides otherwise.
func shareOf(user access.User, whole collector.Profile) collector.Profile {
	share := collector.Profile{
		Name:    whole.Name,
		Event:   publicEvent(whole.Event),
		Unit:    whole.Unit,
		Running: whole.Running,
		View:    whole.View.SeenBy(user.UID),
		Notes:   []string{"only your own processes are shown; root and the mount's group see all"},
	}
	if report.CountsOnly(whole) {
		share.Notes = append(share.Notes, "the counter is count-only, so it takes no samples")
	} else if !whole.Running {
		share.Notes = append(share.Notes, "the counter is stopped; whoever controls the mount can start it")
	}
	for _, field := range whole.Status {
		switch field.Key {
		case "state", "unit", "scope", "since", "hz", "period", "count-only", "kernel", "user", "stacks", "stack-bytes", "depth", "for":
			share.Status = append(share.Status, field)
		case "event":
			share.Status = append(share.Status, collector.Field{Key: field.Key, Value: share.Event})
		case "lost":
			if field.Value != "0" {
				share.Notes = append(share.Notes, "the counter has lost samples, which may include yours")
			}
		}
	}
	return share
}

// publicEvent hides what a probe is on: that can be another's file, or a kernel address.
func publicEvent(event string) string {
	if kind, _, _ := strings.Cut(event, ":"); kind == "uprobe" || kind == "kprobe" {
		return kind
	}
	return event
}
