package hotspot

import (
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

func TestLookupsMayWaitOnlyWhileFewSamplesMiss(t *testing.T) {
	const second = code.Time(time.Second)
	j := missBudget{opened: 100 * second}
	expect := func(at code.Time, mayDefer bool, why string) {
		t.Helper()
		if j.mayDefer(at) != mayDefer {
			t.Errorf("mayDefer is %v %s", !mayDefer, why)
		}
	}
	expect(104*second, false, "during the warm-up")
	expect(106*second, true, "after the warm-up")
	for range 200 {
		j.miss(200 * second)
	}
	expect(200*second, true, "after one late sample of many frames")
	for i := range code.Time(1000) {
		j.miss(200*second + i)
	}
	expect(225*second, false, "soon after many late samples")
	expect(231*second, true, "half a minute after them")
}

func TestTheLongestBatchesEndBeforeTheAllowanceDoes(t *testing.T) {
	const second = code.Time(time.Second)
	b := missBudget{opened: 100 * second}
	if b.isSettled(124*second) || !b.isSettled(126*second) {
		t.Error("want it settled after 25 s")
	}
	for i := range code.Time(6) {
		if !b.isSettled(200*second + i) {
			t.Errorf("unsettled by %d misses", i)
		}
		b.miss(200*second + i)
	}
	if b.isSettled(201*second) || !b.mayDefer(201*second) || !b.isSettled(204*second) {
		t.Error("after six misses, want batches of the middle length for 3 s")
	}
}

func TestTheMissesOfOneLongBatchLeadToTheMiddleLength(t *testing.T) {
	const second = code.Time(time.Second)
	b := missBudget{opened: 100 * second}
	batch := func(until code.Time, misses int) {
		b.beginBatch(until)
		for i := range code.Time(misses) {
			b.miss(until - second/10 + i)
		}
	}
	if batch(200*second, 30); b.isSettled(244*second) || !b.isSettled(246*second) || !b.mayDefer(200*second) || b.mustHurry(200*second) {
		t.Error("want batches of the middle length for 45 s")
	}
	if batch(201*second, 12); b.mayDefer(201 * second) {
		t.Error("want the shortest batches, once those of the middle length miss too")
	}
}

func TestLookupsHurryOnlyWhileManyPromptOnesMiss(t *testing.T) {
	const second, period = code.Time(time.Second), code.Time(time.Millisecond)
	// run takes samples of three frames each, of which every so many miss. It returns the time after them.
	run := func(b *missBudget, from code.Time, samples, every int) code.Time {
		for i := range samples {
			from += period
			for range 3 {
				if b.sampled(from); i%every == 0 {
					b.miss(from)
				}
			}
		}
		return from
	}
	for name, c := range map[string]struct {
		from           code.Time
		samples, every int
		want           bool
	}{
		"one in a hundred":             {101 * second, 1000, 100, true},
		"one in four hundred":          {101 * second, 10000, 400, false},
		"two in a row":                 {101 * second, 2, 1, false},
		"all from before the opening":  {99 * second, 50, 1, false},
		"a few that were made to wait": {200 * second, 8, 1, false},
	} {
		b := missBudget{opened: 100 * second}
		now := run(&b, c.from, c.samples, c.every)
		if got := b.mustHurry(now); got != c.want || b.mustHurry(now+hurryFor) {
			t.Errorf("%s: mustHurry is %v, and %v once the JVM is idle", name, got, b.mustHurry(now+hurryFor))
		}
	}
}
