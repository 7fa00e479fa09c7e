package report

import (
	"strings"
	"testing"
)

func TestTheFlameGraphsHeaderSaysWhatItShows(t *testing.T) {
	svg := read(t, against(twoCPUs(), twoCPUs()), "last/5s/against/session/x/flame.svg")
	for _, want := range []string{">default (cpu-clock) last/5s/against/session/x<", ">now:  1000 samples, 10 s in all, taken over 5s: 2023-11-15T00:05:55..2023-11-15T00:06:00 UTC<", ">base: 1000 samples"} {
		if !strings.Contains(svg, want) {
			t.Errorf("no %q in %s", want, svg)
		}
	}
}
