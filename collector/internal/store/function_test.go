package store_test

import (
	"testing"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// A stripped program has one method, so only offsets can be given up.
func TestAFullStoreKeepsTheOffsetsOfHotFunctions(t *testing.T) {
	const hotOffset, samples = 0x1000, 20_000
	locate := func(key store.Key) store.Location {
		return store.Location{
			Image: "/bin/stripped", Address: uint64(key), Tier: store.Native, Frames: []store.Frame{{Method: store.UnknownName}},
			Function: &store.FunctionInfo{Offset: uint64(key)},
		}
	}
	s := store.New()
	for i := range store.Key(samples) {
		keys := []store.Key{hotOffset, 0x2000 + i} // every stack is rare
		if i%2 == 0 {
			keys = keys[1:]
		}
		s.Add(&store.Sample{Time: store.Time(i), Process: &store.Process{Key: 1}, Count: 1, Value: 1, Stack: &keyStack{keys, locate}})
		if i%1000 == 999 {
			s.MustTrim(0, store.MinBudget)
			s.FinishRebuild()
		}
	}
	if s.Bytes() > store.MinBudget {
		t.Errorf("%d bytes are over the budget", s.Bytes())
	}
	v := view.Of(saved(t, s.Snapshot(store.Moment{})))
	hot := v.Function(hotOffset).Summary()
	if hot.Samples != samples/2 || hot.Other == 0 {
		t.Errorf("the hot function has %d of %d samples, of which %d are cut", hot.Samples, samples/2, hot.Other)
	}
	var sum, dropped uint64
	for _, row := range v.Functions() {
		if sum += row.Samples; row.Offset == 0 && row.Method == store.UnknownName {
			dropped += row.Samples
		}
	}
	if sum != samples || dropped == 0 || hot.Unseen != dropped {
		t.Errorf("the rows add up to %d of %d; %d have lost their offset, and %d are said to be left out", sum, samples, dropped, hot.Unseen)
	}
}
