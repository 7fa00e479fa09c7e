package refine

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestBackgroundWorkKeepsToItsShare(t *testing.T) {
	const longestPass, span = 5 * time.Second, 24 * time.Hour
	random := rand.New(rand.NewPCG(1, 2))
	for _, typical := range []time.Duration{time.Millisecond, 50 * time.Millisecond, longestPass} {
		var b cpuBucket
		var spent time.Duration
		start := time.Now()
		for now := start; now.Sub(start) < span; now = now.Add(time.Second) {
			for b.balance(now) > 0 {
				cost := 1 + time.Duration(random.Int64N(int64(typical)))
				b.spend(now, cost)
				spent += cost
			}
		}
		if share := span / backgroundShare; spent < share || spent > share+backgroundBurst+longestPass {
			t.Errorf("passes of up to %v took %v of %v", typical, spent, span)
		}
	}
}

func TestAHungJobsSlotIsGivenToTheNext(t *testing.T) {
	one := newLimiter(1, time.Millisecond)
	hung := one.acquire()
	one.timeout = time.Hour
	next := one.acquire()
	hung()
	if len(one.slots) != 1 {
		t.Error("the late release of one slot freed another")
	}
	next()
	next()
	if len(one.slots) != 0 {
		t.Error("a slot was not freed")
	}
}
