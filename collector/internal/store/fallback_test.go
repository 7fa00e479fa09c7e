package store_test

import (
	"testing"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

func TestARebuildThatPanicsLosesNoSample(t *testing.T) {
	const budget = 1 << 20
	c := newChurn()
	c.add(second)
	c.store.Damage()
	var rowsAfterFailures []int
	for now := second; c.samples < 20_000; now += second {
		if c.add(now); c.samples%10 != 0 {
			continue
		}
		c.store.AwaitRebuild()
		if err := c.store.TrimToFit(0, budget); err != nil {
			rowsAfterFailures = append(rowsAfterFailures, c.store.Snapshot(store.Moment{}).History.Len())
		}
		if c.store.Bytes() > budget {
			t.Fatalf("%d bytes after %d samples", c.store.Bytes(), c.samples)
		}
	}
	// The failure in the background costs nothing, and the one over budget all detail. Then the damage is gone.
	if len(rowsAfterFailures) != 2 || rowsAfterFailures[0] == 0 || rowsAfterFailures[1] != 0 {
		t.Errorf("rows in the history after each failure: %v", rowsAfterFailures)
	}
	v := view.Of(c.store.Snapshot(store.Moment{}))
	if s := v.Summary(); s.Samples != c.samples || s.Value != 10*c.samples || s.Other == 0 {
		t.Errorf("after %d samples: %+v", c.samples, s)
	}
	checkRows(t, v)
	for uid := range uint32(3) {
		if got := v.SeenBy(uid).Summary().Samples; got+3 < c.samples/3 || got > c.samples/3+3 {
			t.Errorf("user %d has %d of %d samples, want a third", uid, got, c.samples)
		}
	}
}
