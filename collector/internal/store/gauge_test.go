package store_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// blockSample is a sample whose one frame is the method fKEY.
func blockSample(process store.ProcessKey, key store.Key, at store.Time, value uint64) *store.Sample {
	sample := sampleOfDepth(0)
	sample.Stack.(*keyStack).keys = []store.Key{key}
	sample.Process.Key, sample.Process.PID, sample.Time, sample.Value = process, int32(process), at, value
	return sample
}

func heldRows(s *store.Snapshot) map[string]uint64 {
	rows := map[string]uint64{}
	for row := range s.History.From(0) {
		method := s.Location(s.Leaf(row.Stack)).Frames[0].Method
		rows[fmt.Sprint(s.Processes.At(s.Tasks.At(row.Task).Process).PID, method, row.Time)] += row.Value
	}
	return rows
}

func TestAGaugeHoldsWhatTheModelDoes(t *testing.T) {
	type address struct {
		process store.ProcessKey
		id      store.BlockID
	}
	type block struct {
		birth  store.Birth
		sample *store.Sample
		value  uint64
		named  bool
	}
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		g, model, rebuilds := store.NewGauge(rand.NewPCG(seed, 1)), map[address]*block{}, 0
		var (
			unnamed   []*block // freed ones too
			before    *store.Snapshot
			wasBefore map[string]uint64
		)
		for now := range store.Time(30_000) {
			at := address{store.ProcessKey(1 + random.IntN(3)), store.BlockID(random.IntN(100))}
			switch choice := random.IntN(1000); {
			case choice < 350: // each stack is new, so that those of freed blocks fill the store
				b := &block{birth: g.Born(at.process, at.id), value: uint64(1+random.IntN(9)) << 20}
				b.sample = blockSample(at.process, store.Key(now), now, b.value)
				model[at], unnamed = b, append(unnamed, b)
			case choice < 720 && len(unnamed) > 0:
				i := random.IntN(len(unnamed))
				b := unnamed[i]
				unnamed[i], unnamed = unnamed[0], unnamed[1:]
				if b.named = choice < 700; b.named {
					g.Add(b.birth, b.sample)
				} else {
					g.Add(b.birth, nil)
				}
			case choice < 940:
				g.Free(at.process, at.id)
				delete(model, at)
			case choice < 970:
				if g.Reduce(at.process, at.id, 0.5); model[at] != nil {
					model[at].value /= 2
				}
			case choice < 972:
				g.FreeProcess(at.process)
				maps.DeleteFunc(model, func(a address, _ *block) bool { return a.process == at.process })
			case choice < 976:
				g.AwaitRebuild()
			case choice < 990:
				if err := g.Trim(2 * store.MinBudget); err != nil {
					t.Fatal(err)
				}
				if started, _ := g.Rebuilding(); started {
					rebuilds++
				}
			default:
				want := map[string]uint64{}
				for a, b := range model {
					if b.named {
						want[fmt.Sprint(a.process, fmt.Sprint("f", b.sample.Stack.Key(0)), b.sample.Time)] = b.value
					}
				}
				snapshot := g.Snapshot(store.Moment{})
				if got := heldRows(snapshot); !maps.Equal(got, want) {
					t.Fatalf("seed %d, step %d: the gauge holds %v, want %v", seed, now, got, want)
				}
				if before != nil && !maps.Equal(heldRows(before), wasBefore) {
					t.Fatalf("seed %d, step %d: an earlier snapshot has changed", seed, now)
				}
				before, wasBefore = snapshot, want
			}
		}
		if rebuilds == 0 || g.Bytes() > 3*store.MinBudget {
			t.Errorf("seed %d: %d rebuilds, and %d bytes", seed, rebuilds, g.Bytes())
		}
	}
}

func TestACrowdedGaugeKeepsToItsBudgetWithoutBias(t *testing.T) {
	const budget, blocks, huge = 1 << 20, 200_000, 1 << 40
	g, want := store.NewGauge(rand.NewPCG(1, 2)), map[string]float64{}
	g.Add(g.Born(1, blocks), blockSample(1, 3, 0, huge))
	for id := range store.BlockID(blocks) {
		key := store.Key(id % 3)
		value := []uint64{1000, 1500, 5000}[key]
		g.Add(g.Born(1, id), blockSample(1, key, store.Time(id), value))
		if key != 2 {
			want[fmt.Sprint("f", key)] += float64(value)
		}
		if id%500 == 0 {
			g.AwaitRebuild()
			if err := g.Trim(budget); err != nil || g.Bytes() > budget*5/4 {
				t.Fatalf("%d bytes after %d blocks: %v", g.Bytes(), id, err)
			}
		}
	}
	for id := store.BlockID(2); id < blocks; id += 3 {
		g.Free(1, id)
	}
	want["f3"] = huge
	methods := view.Of(g.Snapshot(store.Moment{})).Methods()
	for _, m := range methods {
		if math.Abs(float64(m.Value)/want[m.Method]-1) > 0.1 || m.Method == "f3" && m.Value != huge {
			t.Errorf("%s holds %d, want about %.0f", m.Method, m.Value, want[m.Method])
		}
	}
	if len(methods) != len(want) || g.Threshold() == 0 {
		t.Errorf("%d methods, and the threshold %d", len(methods), g.Threshold())
	}
}

func TestTheMeanOfReadingsIsWhatWasHeld(t *testing.T) {
	const second, offset = store.Time(time.Second), int64(300 * time.Millisecond)
	g, readings := store.NewGauge(rand.NewPCG(1, 2)), store.New()
	for id := range store.BlockID(10) {
		g.Add(g.Born(1, id), blockSample(1, store.Key(id%2), 0, 1000))
	}
	runs := []store.Period{{From: 0, To: 4 * second}, {From: 9 * second, To: 15 * second}}
	g.AddReadings(readings, []store.Period{{From: 0, To: second / 7}, {From: second / 7, To: 4 * second}}, offset)
	for id := store.BlockID(1); id < 10; id += 2 {
		g.Free(1, id)
	}
	g.AddReadings(readings, runs[1:], offset)

	snapshot := readings.Snapshot(store.Moment{End: 15 * second, Runs: runs, WallOffset: offset})
	if got := view.Of(snapshot).Steps([]int64{0, 1, 2, 10, 11}); got[1] != (view.Weight{Samples: 10, Value: 10_000}) || got[3] != (view.Weight{Samples: 5, Value: 5000}) {
		t.Errorf("the seconds have %v", got)
	}
	snapshot.Tables = merge.Mean(snapshot)
	got := map[string]view.Weight{}
	for _, m := range view.Of(snapshot).Methods() {
		got[m.Method] = m.Weight
	}
	if want := (map[string]view.Weight{"f0": {Samples: 5, Value: 5000}, "f1": {Samples: 2, Value: 2000}}); !maps.Equal(got, want) {
		t.Errorf("the mean is %v, want %v", got, want)
	}
}
