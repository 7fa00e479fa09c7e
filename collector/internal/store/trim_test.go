package store_test

import (
	"testing"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// The engine trims with its lock held, so a Trim that waited would hold up every counter and reader.
func TestTrimLeavesAnOverfullStoreToAnotherGoroutine(t *testing.T) {
	const budget = store.MinBudget
	c := newChurn()
	fill := func() {
		for c.store.Bytes() < 4*budget {
			c.add(store.Time(c.samples) * second)
		}
	}
	fill()
	if err := c.store.Trim(0, budget); err != nil || c.store.Bytes() <= budget {
		t.Fatalf("Trim rebuilt the store itself, to %d bytes: %v", c.store.Bytes(), err)
	}
	c.store.FinishRebuild()

	release := make(chan struct{})
	c.store.HoldRebuild(budget/2, release)
	fill()
	if err := c.store.Trim(0, budget); err != nil { // it would hang here
		t.Fatal(err)
	}
	close(release)
	if c.store.MustTrim(0, budget); c.store.Bytes() > budget {
		t.Errorf("%d bytes once the rebuilds have finished", c.store.Bytes())
	}
	if got := view.Of(c.store.Snapshot(store.Moment{})).Summary().Samples; got != c.samples {
		t.Errorf("%d of %d samples are left", got, c.samples)
	}
}
