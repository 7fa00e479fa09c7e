package rings

import (
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
)

func TestAParentsLostSamplesAreNotedOnlyWhereTheKernelSwapsEvents(t *testing.T) {
	for _, test := range []struct {
		noSwap  bool
		arrived uint64
		want    bool
	}{{false, 50, true}, {false, 100, false}, {true, 50, false}} {
		driver := &Driver{Config: Config{Features: perf.Features{Kernel: true, NoSwap: test.noSwap}}}
		notes := driver.Notes(sampler.Definition{}, sampler.Stats{Due: 100, Arrived: test.arrived})
		if strings.Contains(strings.Join(notes, "\n"), "before Linux 6.12") != test.want {
			t.Errorf("%+v: got %q", test, notes)
		}
	}
}
