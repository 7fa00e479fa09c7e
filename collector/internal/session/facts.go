package session

import (
	"slices"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
)

// Format 1 holds these facts of a counter only as its event's name and its status lines. This is the one place that
// reads them back, for live counters too, so that the two cannot disagree.

func (c *Counter) status(key string) (string, bool) {
	if i := slices.IndexFunc(c.Status, func(f Field) bool { return f.Key == key }); i >= 0 {
		return c.Status[i].Value, true
	}
	return "", false
}

// SavedKey is the line of a session's status that has the Unix second at which it was saved.
const SavedKey = "saved"

// Time returns when the session was saved, or the zero time if it does not say.
func (s *Session) Time() time.Time {
	for _, line := range s.Status {
		if second, err := strconv.ParseInt(line.Value, 10, 64); line.Key == SavedKey && err == nil {
			return time.Unix(second, 0)
		}
	}
	return time.Time{}
}

// CountOnly reports whether the counter takes no samples.
func (c *Counter) CountOnly() bool {
	_, set := c.status("count-only")
	return set
}

// Lost returns the number of samples that the kernel dropped, or 0 if the status does not say.
func (c *Counter) Lost() uint64 { return c.number("lost") }

// Period returns the option period, or 0 if the counter has none.
func (c *Counter) Period() uint64 { return c.number("period") }

func (c *Counter) number(key string) uint64 {
	value, _ := c.status(key)
	n, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// StackLimits says which of the counter's options cut stacks short that the defaults with BPF would leave whole.
func (c *Counter) StackLimits() []string {
	value := func(key string) string { v, _ := c.status(key); return v }
	var limits []string
	switch bytes := value("stack-bytes"); {
	case value("stacks") == "fp":
		limits = append(limits, "stacks=fp stops at code with no frame pointer")
	case value("stacks") == "off":
	case value("bpf") == "off":
		limits = append(limits, "a sample copies only "+bytes+" of its stack without BPF, and bpf_reason in status says why that is off")
	case bytes != "1M":
		limits = append(limits, "a sample copies only stack-bytes="+bytes+" of its stack")
	}
	if depth, err := strconv.Atoi(value("depth")); err == nil && depth < option.DefaultDepth {
		limits = append(limits, "only depth="+value("depth")+" frames are kept")
	}
	return limits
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
			"bpf", "bpf_reason", "max-overhead":
			public = append(public, field)
		case "event":
			public = append(public, Field{field.Key, c.PublicEvent()})
		}
	}
	return public
}
