package memory

import (
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/sampler"
)

func TestASlowdownPastTheLimitIsNoted(t *testing.T) {
	for _, c := range []struct {
		limit          int64
		inProbes, busy uint64
		want           string
	}{
		{20, 0, 0, ""},
		{20, 16, 100, ""},
		{20, 18, 100, "probes took 18%"}, // 82 have become 100
		{20, 100, 100, "probes took 100%"},
		{100, 90, 100, ""},
	} {
		def := sampler.Definition{Event: event.Event{Kind: event.Heap}, Options: option.Counter{MaxOverhead: c.limit}}
		got := strings.Join(new(Driver).Notes(def, sampler.Stats{InProbes: c.inProbes, Busy: c.busy}), "\n")
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
