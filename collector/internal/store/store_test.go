package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

func sampleOfDepth(depth int) *store.Sample {
	stack := &keyStack{locate: func(key store.Key) store.Location {
		return store.Location{Image: "/bin/a", Tier: store.Native, Frames: []store.Frame{{Method: fmt.Sprint("f", key)}}}
	}}
	for key := range store.Key(depth) {
		stack.keys = append(stack.keys, key)
	}
	return &store.Sample{Process: &store.Process{Key: 1, PID: 1, Name: "a"}, TID: 1, Labels: label.Values{label.Thread: "a", label.Cgroup: "/"}, Count: 1, Value: 1, Stack: stack}
}

func TestAddAllocatesNothingForAStackSeenBefore(t *testing.T) {
	outside := &store.Sample{Process: &store.Process{Outside: true}, Count: 1}
	for _, sample := range []*store.Sample{sampleOfDepth(40), outside} {
		s := store.New()
		s.Add(sample)
		s.Snapshot(store.Moment{})
		if allocations := testing.AllocsPerRun(1, func() {
			for range 400 {
				s.Add(sample)
			}
		}); allocations != 0 {
			t.Errorf("%v allocations for %+v", allocations, sample.Process)
		}
	}
}

func TestLocationsAreAskedForOnceEvenAcrossARebuild(t *testing.T) {
	s, sample := store.New(), sampleOfDepth(5)
	s.Add(sample)
	s.StartRebuild(roomy)
	s.FinishRebuild()
	stack := sample.Stack.(*keyStack)
	stack.keys = stack.keys[1:]
	stack.locate = func(key store.Key) store.Location {
		t.Errorf("asked again for key %d", key)
		return store.Location{}
	}
	s.Add(sample)
}

func TestAnIdleStoreIsSmall(t *testing.T) {
	s := store.New()
	if s.MustTrim(second, roomy); s.Bytes() > 16<<10 {
		t.Errorf("an empty store holds %d bytes", s.Bytes())
	}
	sample := sampleOfDepth(20)
	for now := second; now < 10_000*second; now += second {
		sample.Time = now
		s.Add(sample)
		s.MustTrim(now-60*second, roomy)
	}
	if s.Bytes() > 160<<10 {
		t.Errorf("a store of one stack holds %d bytes", s.Bytes())
	}
}

func TestALargeFoldIsSpreadOverCalls(t *testing.T) {
	s, sample := store.New(), sampleOfDepth(1)
	const samples = 100_000
	for range samples {
		s.Add(sample)
	}
	s.MustTrim(0, roomy)
	folded := func() uint64 { return view.Of(s.Snapshot(store.Moment{})).Summary().Folded }
	if s.MustTrim(second, roomy); folded() == 0 || folded() == samples {
		t.Errorf("one call folded %d", folded())
	}
	for range 3 {
		s.MustTrim(second, roomy)
	}
	if folded() != samples {
		t.Errorf("four calls folded %d", folded())
	}
}

func TestInputPastTheLimitsIsCutAndStillSaves(t *testing.T) {
	s, deep, odd := store.New(), sampleOfDepth(store.MaxDepth+5), sampleOfDepth(1)
	s.Add(deep)
	frames := make([]store.Frame, 300)
	frames[0].Method, frames[299].Method = strings.Repeat("x", 1<<20), "physical"
	odd.Stack = &keyStack{[]store.Key{1 << 40, 1 << 41}, func(key store.Key) store.Location {
		if key == 1<<40 {
			return store.Location{Tier: 200, Frames: frames}
		}
		return store.Location{}
	}}
	odd.CPU, odd.TID, odd.Count = -5, -1, store.MaxCount
	s.Add(odd)
	s.Add(odd)
	s.MustTrim(second, roomy)

	v := view.Of(saved(t, s.Snapshot(store.Moment{Inline: true})))
	if got := v.Summary(); got.Samples != 1+2*store.MaxCount || got.Truncated != 1 {
		t.Errorf("summary: %+v", got)
	}
	var got []string
	for _, stack := range fakeview.Stacks(v) {
		last := stack.Frames[len(stack.Frames)-1].Method
		got = append(got, fmt.Sprint(len(stack.Frames), " ", stack.Frames[0].Method, " ", stack.Frames[1].Method, " ", len(last)))
	}
	if want := "[16385 [truncated] f16383 2 256 [unknown] physical 65536]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func BenchmarkAddKnownStack(b *testing.B) {
	s, sample := store.New(), sampleOfDepth(40)
	for b.Loop() {
		sample.Time++
		if s.Add(sample); sample.Time%1000 == 0 {
			s.MustTrim(sample.Time-1000, roomy)
		}
	}
}
