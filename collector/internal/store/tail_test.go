package store_test

import (
	"testing"

	"github.com/proffs/proffs/collector/internal/store"
)

// TestTailHandsOutEachRowOnce tells rows by their values, which are their serial numbers.
func TestTailHandsOutEachRowOnce(t *testing.T) {
	for seed := range uint64(6) {
		w, budget := newWorld(seed, 3000, 3000), []int{roomy, store.MinBudget}[seed%2]
		tail, process := w.store.Tail(), &store.Process{Key: 1, PID: 1}
		var added, marked, got, rescues uint64
		receive := func(tables *store.Tables) {
			if tables == nil {
				return
			}
			for row := range tables.History.From(0) {
				got++
				leaf := tables.Locations.At(tables.Leaf(row.Stack))
				if want := w.locations[got%3000]; row.Value != got || leaf.Detail != store.Exact || leaf.Address != want.Address {
					t.Fatalf("seed %d: row %d has the value %d and the leaf %+v", seed, got, row.Value, leaf)
				}
			}
		}
		for range 150 {
			switch w.IntN(8) {
			case 0:
				if has := tail.Mark(); has != (added > got) {
					t.Fatalf("seed %d: Mark is %v with %d of %d rows handed out", seed, has, got, added)
				}
				marked = added
			case 1:
				want := max(marked, got)
				if receive(tail.Take()); got != want {
					t.Fatalf("seed %d: Take ended at row %d, want %d", seed, got, want)
				}
			case 2, 3, 4:
				if w.IntN(2) == 0 {
					w.store.AwaitRebuild()
				}
				rescued := tail.Guard(budget, func(keepFrom store.Time) {
					if err := w.store.Trim(min(w.now, keepFrom), budget); err != nil {
						t.Fatal(err)
					}
				})
				if receive(rescued); rescued != nil {
					rescues++
				}
			default:
				for range w.IntN(900) {
					added++
					w.now += second / 100
					keys := []store.Key{store.Key(added % 3000), store.Key(w.IntN(3000)), store.Key(w.IntN(3000))}
					w.store.Add(&store.Sample{
						Time: w.now - store.Time(w.Int64N(int64(20*second))), Process: process, Count: 1, Value: added,
						Stack: &keyStack{keys, func(key store.Key) store.Location { return w.locations[key] }},
					})
				}
			}
		}
		tail.Mark()
		if receive(tail.Take()); got != added || (rescues > 0) != (budget != roomy) {
			t.Errorf("seed %d: %d of %d rows, %d times early", seed, got, added, rescues)
		}
	}
}

func TestRowsAreAtRiskBeforeARebuildFoldsThem(t *testing.T) {
	const budget = 1 << 20
	s, sample := store.New(), sampleOfDepth(500)
	tail, takes := s.Tail(), 0
	for i := range 2000 {
		sample.Stack.(*keyStack).keys[499] = store.Key(1000 + i) // so all its nodes are new
		s.Add(sample)
		for started := true; started; started, _ = s.Rebuilding() {
			lost := tail.Guard(budget, func(before store.Time) {
				if err := s.Trim(before, budget); err != nil {
					t.Fatal(err)
				}
			})
			if lost != nil {
				t.Fatalf("at sample %d, %d rows were folded with no warning", i, lost.History.Len())
			}
		}
		if tail.AtRisk(budget) {
			tail.Mark()
			tail.Take()
			takes++
		}
	}
	if takes == 0 || takes > 100 {
		t.Errorf("the rows were at risk %d times", takes)
	}
}
