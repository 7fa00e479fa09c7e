package report

import (
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector"
)

func TestTheFlameGraphsHeaderSaysWhatItShows(t *testing.T) {
	svg := read(t, against(twoCPUs(), twoCPUs()), "last/5s/against/session/x/flame.svg")
	for _, want := range []string{">default (cpu-clock) last/5s/against/session/x<", ">now:  1000 samples, 10 s in all, taken over 5s: 2023-11-15T00:05:55..2023-11-15T00:06:00 UTC<", ">base: 1000 samples"} {
		if !strings.Contains(svg, want) {
			t.Errorf("no %q in %s", want, svg)
		}
	}
}

func TestTheFlameGraphOfALeakIsInMebibytes(t *testing.T) {
	source := Source{
		Profile: memoryProfile("heap", time.Minute, sampleOf(0, "a", "leak", 30)), Now: afterEpoch(time.Minute),
		Base: func(string, string) (collector.Profile, error) {
			return memoryProfile("heap", time.Minute, sampleOf(0, "a", "leak", 10)), nil
		},
	}
	wantText(t, read(t, source, "against/session/early/flame.svg"), "30 samples, 30 MiB in all", "leak +20.00 MiB held: 30.00 MiB held now, 10.00 MiB held in the base")
}
