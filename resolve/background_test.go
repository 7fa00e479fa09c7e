package resolve

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestBackgroundWorkKeepsToItsShare(t *testing.T) {
	const longestRound, span = 5 * time.Second, 24 * time.Hour
	random := rand.New(rand.NewPCG(1, 2))
	for _, typical := range []time.Duration{time.Millisecond, 50 * time.Millisecond, longestRound} {
		var b background
		var spent time.Duration
		start := time.Now()
		for now := start; now.Sub(start) < span; now = now.Add(time.Second) {
			for b.savings(now) > 0 {
				cost := 1 + time.Duration(random.Int64N(int64(typical)))
				b.spend(now, cost)
				spent += cost
			}
		}
		if share := span / backgroundShare; spent < share || spent > share+backgroundBurst+longestRound {
			t.Errorf("rounds of up to %v took %v of %v", typical, spent, span)
		}
	}
}

func TestHungTurnIsGivenToTheNext(t *testing.T) {
	one := newTurns(1, time.Millisecond)
	hung := one.take()
	one.patience = time.Hour
	next := one.take()
	hung()
	if len(one.slots) != 1 {
		t.Error("the late end of one turn ended another")
	}
	next()
	next()
	if len(one.slots) != 0 {
		t.Error("a turn did not end")
	}
}
