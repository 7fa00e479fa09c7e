package hotspot

import (
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
)

// provedSince gives a guard one reading every 10 ticks from 10 on, and returns the earliest sample that a lookup can
// then name.
func provedSince(g guard, readings [][]uint64) code.Time {
	var counter freeCounter
	for i, values := range readings {
		now := code.Time(10 * (i + 1))
		counter.observe(g.read(values), interval{now, now})
	}
	return counter.safeSince
}

func TestClassGuard(t *testing.T) {
	// A reading is the classes unloaded, the classes loaded, the steps of safepoints, and the redefinitions.
	for name, c := range map[string]struct {
		readings [][]uint64
		want     code.Time
	}{
		"nothing has been freed":         {[][]uint64{{0, 5, 2, 0}, {0, 9, 8, 0}}, 0},
		"a class is unloaded":            {[][]uint64{{0, 5, 2, 0}, {1, 5, 4, 0}, {1, 9, 8, 0}}, 20},
		"the first redefinition":         {[][]uint64{{0, 5, 2, 0}, {0, 5, 4, 1}}, 20},
		"one more redefinition":          {[][]uint64{{0, 5, 2, 1}, {0, 5, 2, 1}, {0, 5, 4, 2}}, 10},
		"two, in separate batches":       {[][]uint64{{0, 5, 2, 1}, {0, 5, 4, 2}, {0, 5, 6, 3}}, 20},
		"two safepoints in one batch":    {[][]uint64{{0, 5, 2, 1}, {0, 5, 6, 2}}, 20},
		"a safepoint and a load at once": {[][]uint64{{0, 5, 2, 1}, {0, 6, 4, 1}}, 20},
		"a safepoint, and then loads":    {[][]uint64{{0, 5, 2, 1}, {0, 5, 4, 1}, {0, 6, 4, 1}, {0, 7, 4, 1}}, 20},
	} {
		if got := provedSince(classGuard(classVariables{stepsPerSafepoint: 2}), c.readings); got != c.want {
			t.Errorf("%s: proved since %d, want %d", name, got, c.want)
		}
	}
}

func TestOldSweeperGuard(t *testing.T) {
	// A reading is whether the sweeper is busy, its cursor, the sweeps begun, and the steps of safepoints.
	for name, c := range map[string]struct {
		readings [][]uint64
		want     code.Time
	}{
		"safepoints alone":           {[][]uint64{{0, 7, 1, 2}, {0, 7, 1, 8}}, 10},
		"steps of the sweeper alone": {[][]uint64{{0, 7, 1, 2}, {1, 9, 1, 2}}, 10},
		"a new sweep":                {[][]uint64{{0, 7, 1, 2}, {0, 7, 2, 2}}, 20},
		"a safepoint, then a step":   {[][]uint64{{0, 7, 1, 2}, {0, 7, 1, 4}, {0, 9, 1, 4}}, 30},
		"a safepoint, then busy":     {[][]uint64{{0, 7, 1, 2}, {0, 7, 1, 4}, {1, 7, 1, 4}}, 30},
	} {
		var unread vm.Variable
		if got := provedSince(oldSweeperGuard(unread, unread, unread, unread), c.readings); got != c.want {
			t.Errorf("%s: proved since %d, want %d", name, got, c.want)
		}
	}
}
