package rings

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
)

// These are the errors in perf_event_open(2) that only some hardware and kernels give.
func TestRareErrnosGetTheirNextStep(t *testing.T) {
	root := &Driver{Config: Config{Features: perf.Features{WholeMachine: true, Kernel: true}}}
	for _, c := range []struct {
		errno   unix.Errno
		kind    event.Kind
		options option.Counter
		cause   refusal.Cause
		step    string
	}{
		{unix.EPERM, event.Hardware, option.Counter{Kernel: option.Off}, refusal.Unsupported, "drop kernel=off"},
		{unix.EPERM, event.Hardware, option.Counter{}, refusal.Denied, "CAP_PERFMON"},
		{unix.EACCES, event.Hardware, option.Counter{User: option.Off}, refusal.Denied, "CAP_PERFMON"},
		{unix.EOPNOTSUPP, event.Hardware, option.Counter{}, refusal.Unsupported, "try count-only"},
		{unix.EOPNOTSUPP, event.Hardware, option.Counter{CountOnly: true}, refusal.Unsupported, "without pid, kernel and user"},
		{unix.ENODEV, event.Hardware, option.Counter{}, refusal.Unsupported, "cpu-clock"},
		{unix.ENOSYS, event.Clock, option.Counter{}, refusal.Unsupported, "stacks=fp"},
		{unix.EINTR, event.Uprobe, option.Counter{}, refusal.Busy, "tracefs"},
	} {
		err := root.explainOpen(c.errno, sampler.Definition{Event: event.Event{Name: "it", Kind: c.kind}, Options: c.options})
		if refusal.CauseOf(err) != c.cause || !strings.Contains(err.Error(), c.step) {
			t.Errorf("%s for %+v: cause %d, %q", unix.ErrnoName(c.errno), c.options, refusal.CauseOf(err), err)
		}
	}
}

func TestTheCapabilityNamedIsOneThatWorks(t *testing.T) {
	for _, c := range []struct{ system, paranoid, lastCapability, want string }{
		{"Linux 5.7", "2", "37", "CAP_SYS_ADMIN"},
		{"Linux 5.8", "2", "39", "CAP_PERFMON"},
		{"Debian", "3", "40", "CAP_SYS_ADMIN"},
		{"Ubuntu", "4", "40", "CAP_SYS_ADMIN"},
		{"no /proc/sys", "unreadable", "unreadable", "CAP_PERFMON"},
	} {
		if got := capabilityAt(c.paranoid, c.lastCapability); got != c.want {
			t.Errorf("%s: got %s, want %s", c.system, got, c.want)
		}
	}
}
