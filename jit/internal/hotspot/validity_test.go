package hotspot

import (
	"math/rand/v2"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

// A model JVM has one address, whose occupant runs, dies, and is replaced once the counter has moved since it last ran.
// Samples are looked up late, and other lookups come when nothing runs there. No validity may ever cover the wrong one.
func TestValidityNeverCoversAnotherOccupant(t *testing.T) {
	type sample struct {
		time     code.Time
		occupant int
	}
	var named, refused int
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var g freeCounter
		var (
			clock            code.Time
			counter, safeTo  uint64 // the occupant cannot be replaced until the counter is past safeTo
			resting          bool
			occupant, cached = 1, 0
			l                validity
			queue            []sample
		)
		jvmRuns := func() {
			for range random.IntN(4) {
				clock++
				switch n := random.IntN(10); {
				case n == 0:
					counter, resting = counter+1, false
				case n < 3 && counter > safeTo:
					occupant++
				case n < 6:
					if safeTo, queue = max(safeTo, counter), append(queue, sample{clock, occupant}); resting {
						safeTo = counter + 1
					}
				case n == 6:
					resting = true
				}
			}
			clock++
		}
		state := func() reading {
			if seed%8 == 0 { // there is no guard
				return reading{count: g.count + 1}
			}
			return reading{count: counter, neverFreed: counter == 0, survivesNext: resting}
		}
		read := func() {
			began, seen := clock, occupant
			jvmRuns()
			counted := state()
			jvmRuns()
			when := interval{began, clock}
			g.observe(counted, when)
			if seen == cached {
				g.extend(&l, when)
			} else {
				cached, l = seen, g.newValidity(when)
			}
		}
		for range 200 {
			jvmRuns()
			batch := queue
			queue = nil
			g.observe(state(), interval{clock, clock})
			if random.IntN(4) == 0 {
				read()
			}
			for _, s := range batch {
				if cached == 0 || g.expired(&l, s.time) {
					read()
				}
				if !g.confirm(&l, s.time) {
					refused++
				} else if named++; cached != s.occupant {
					t.Fatalf("seed %d: occupant %d was named %d under %+v, %+v", seed, s.occupant, cached, l, g)
				}
			}
		}
	}
	if named < refused || refused == 0 {
		t.Errorf("%d named and %d refused", named, refused)
	}
}
