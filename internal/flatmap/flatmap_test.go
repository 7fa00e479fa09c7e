package flatmap

import (
	"maps"
	"math/rand/v2"
	"testing"
)

// number has one hash for every four values, so that keys collide.
type number uint64

func (n number) Hash() uint64 { return uint64(n / 4) }

func TestItAgreesWithAGoMap(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var m Map[number, int]
		want := map[number]int{}
		for i := range 2000 {
			key := number(random.Uint64N(1 + 20*seed))
			value, there := want[key]
			switch got := m.Get(key); {
			case (got != nil) != there || there && *got != value || m.Len() != len(want):
				t.Fatalf("seed %d: it has %v for %d among %d keys, want %d (%v) among %d", seed, got, key, m.Len(), value, there, len(want))
			case random.IntN(300) == 0:
				m.Filter(func(_ number, value int) bool { return value%2 == 0 })
				maps.DeleteFunc(want, func(_ number, value int) bool { return value%2 != 0 })
			case there && i%2 == 0:
				*got, want[key] = i, i
			case key != 0:
				m.Add(key, i)
				want[key] = i
			}
		}
		if got := maps.Collect(m.All()); !maps.Equal(got, want) {
			t.Errorf("seed %d: it lists %v, want %v", seed, got, want)
		}
	}
}
