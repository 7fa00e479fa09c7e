package session

import (
	"slices"
	"strconv"

	"github.com/proffs/proffs/collector/internal/event"
)

// Format 1 holds these facts of a counter only as its event's name and its status lines. This is the one place that
// reads them back, for live counters too, so that the two cannot disagree.

func (c *Counter) status(key string) (string, bool) {
	if i := slices.IndexFunc(c.Status, func(f Field) bool { return f.Key == key }); i >= 0 {
		return c.Status[i].Value, true
	}
	return "", false
}

// CountOnly reports whether the counter takes no samples.
func (c *Counter) CountOnly() bool {
	_, set := c.status("count-only")
	return set
}

// Lost returns the number of samples that the kernel dropped, or 0 if the status does not say.
func (c *Counter) Lost() uint64 {
	value, _ := c.status("lost")
	lost, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return 0
	}
	return lost
}

// PublicEvent returns the event's name as any user may see it.
func (c *Counter) PublicEvent() string { return event.WithoutTarget(c.Event) }

// PublicStatus returns the status lines that say nothing of any user's processes. A new key is left out until it is
// listed here.
func (c *Counter) PublicStatus() []Field {
	var public []Field
	for _, field := range c.Status {
		switch field.Key {
		case "state", "unit", "scope", "since", "hz", "period", "count-only", "kernel", "user", "stacks", "stack-bytes", "depth", "for",
			"bpf", "bpf_reason":
			public = append(public, field)
		case "event":
			public = append(public, Field{field.Key, c.PublicEvent()})
		}
	}
	return public
}
