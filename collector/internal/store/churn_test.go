package store_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// churn is a machine on which nothing comes twice but five hot methods: processes, binaries, thread names, cgroups,
// addresses and stacks are ever new.
type churn struct {
	*rand.Rand
	store   *store.Store
	process store.Process
	sample  store.Sample
	stack   keyStack
	hot     [5]uint64
	samples uint64
}

func newChurn() *churn {
	c := &churn{Rand: rand.New(rand.NewPCG(7, 7)), store: store.New()}
	c.stack.locate = func(key store.Key) store.Location {
		method := fmt.Sprint("cold", key)
		if hot := key % 16; hot < 5 {
			method = fmt.Sprint("hot", hot)
		}
		return store.Location{
			Image: "/bin/app", BuildID: fmt.Sprint(key >> 20), Address: uint64(key), Tier: store.Native, Frames: []store.Frame{{Method: method}},
		}
	}
	c.sample = store.Sample{Process: &c.process, Stack: &c.stack, Count: 1, Value: 10}
	return c
}

func (c *churn) add(now store.Time) {
	if c.samples%3 == 0 {
		c.process.End = now
		c.store.Update(&c.process)
		key := c.process.Key + 1
		c.process = store.Process{Key: key, PID: 1 + int32(key%4096), Name: "cc", Cmdline: fmt.Sprint("cc -c ", key), UID: uint32(key % 3), Start: now}
		c.sample.TID, c.sample.Labels[label.Thread], c.sample.Labels[label.Cgroup] = c.process.PID, "cc", "/build"
		if key%2 == 0 {
			name := fmt.Sprint("job", key)
			c.process.Name, c.sample.Labels[label.Thread], c.sample.Labels[label.Cgroup] = name, name, "/"+name
		}
		c.store.Succeed(&c.process)
	}
	build := store.Key(c.samples/1000) << 20
	leaf := store.Key(5 + c.IntN(11))
	if hot := int(c.ExpFloat64() * 3); hot < len(c.hot) {
		leaf = store.Key(hot)
		c.hot[hot]++
	}
	c.stack.keys = append(c.stack.keys[:0], build|store.Key(c.IntN(64))<<4|leaf)
	for range 6 {
		c.stack.keys = append(c.stack.keys, build|store.Key(c.IntN(64))<<4|15)
	}
	c.sample.Time = now
	c.store.Add(&c.sample)
	c.samples++
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAMonthOfChurnStaysWithinBudget(t *testing.T) {
	const (
		budget = 2 << 20
		month  = 30 * 24 * 3600 * second
	)
	heapBefore := liveHeap()
	c := newChurn()
	for now := second; now < month; now += 10 * second {
		if c.add(now); c.samples%100 == 0 {
			c.store.AwaitRebuild()
			if c.store.MustTrim(now-3600*second, budget); c.store.Bytes() > budget {
				t.Fatalf("%d bytes after %d samples", c.store.Bytes(), c.samples)
			}
		}
	}
	c.store.FinishRebuild()
	if held, counted := liveHeap()-heapBefore, c.store.Bytes(); held > counted*5/4 || held < counted*3/4 {
		t.Errorf("the heap grew by %d bytes, and Bytes says %d", held, counted)
	}

	v := view.Of(c.store.Snapshot(store.Moment{End: month}))
	if s := v.Summary(); s.Samples != c.samples || s.Value != 10*c.samples || s.Other == 0 {
		t.Fatalf("after %d samples: %+v", c.samples, s)
	}
	checkRows(t, v)
	for i, want := range c.hot {
		if got := v.Method(is(fmt.Sprint("hot", i))).Summary().Samples; got != want {
			t.Errorf("hot%d has %d samples, want %d", i, got, want)
		}
	}
	processes := 0
	for _, row := range v.Programs() {
		processes += row.Processes
		if share := float64(row.Samples) / float64(c.samples); row.Name == "cc" && math.Abs(share-0.5) > 0.001 {
			t.Errorf("cc has %.3f of the samples, want half", share)
		}
	}
	if processes != int(c.process.Key) {
		t.Errorf("programs counts %d processes, want %d", processes, c.process.Key)
	}
	if got := v.Last(time.Hour).Summary(); got.Samples < 359 || got.Other != 0 {
		t.Errorf("the last hour is not whole: %+v", got)
	}
	for name, narrowed := range map[string]view.View{
		"under": v.Under(is("gone")), "method": v.Method(is("gone")), "process": v.Process(9999, 0), "cpu": v.CPU(7),
		"time": v.Between(0, 10), "program": v.Program(is("gone")), "cgroup": v.Cgroup(is("/gone")),
	} {
		if s := narrowed.Summary(); s.Samples != 0 || s.Unseen == 0 {
			t.Errorf("%s: want no samples, and some unseen, got %+v", name, s)
		}
	}
}

func TestAMethodThatIsHotAcrossManyBinariesKeepsItsName(t *testing.T) {
	c := newChurn()
	inOneImage := c.stack.locate
	c.stack.locate = func(key store.Key) store.Location {
		l := inOneImage(key)
		l.Image = fmt.Sprint("/tmp/build", key>>4)
		return l
	}
	for now := second; c.samples < 30_000; now += second {
		if c.add(now); c.samples%100 == 0 {
			c.store.FinishRebuild()
			c.store.MustTrim(now, store.MinBudget)
		}
	}
	v := view.Of(c.store.Snapshot(store.Moment{}))
	checkRows(t, v)
	for i, want := range c.hot {
		if got := v.Method(is(fmt.Sprint("hot", i))).Summary().Samples; got != want {
			t.Errorf("hot%d has %d samples, want %d", i, got, want)
		}
	}
}

// BenchmarkChurn is the cost of one sample in a store that is always full, with its share of folds and rebuilds.
// Run it with -benchtime 2000000x, so that the store fills.
func BenchmarkChurn(b *testing.B) {
	for _, budget := range []int{16 << 20, 128 << 20} {
		b.Run(fmt.Sprint(budget>>20, "M"), func(b *testing.B) {
			c := newChurn()
			var longestTrim time.Duration
			for b.Loop() {
				now := store.Time(c.samples) * second / 2000
				if c.add(now); c.samples%2000 == 0 {
					c.store.AwaitRebuild()
					start := time.Now()
					c.store.MustTrim(now-3600*second, budget)
					longestTrim = max(longestTrim, time.Since(start))
				}
			}
			b.ReportMetric(longestTrim.Seconds()*1000, "ms/longest-trim")
		})
	}
}
