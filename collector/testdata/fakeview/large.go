package fakeview

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/running"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// callPath is a stack whose keys are addresses, eight to a method.
type callPath []store.Key

func (p callPath) Len() int            { return len(p) }
func (p callPath) Key(i int) store.Key { return p[i] }

func (p callPath) Location(i int) store.Location {
	key := p[i]
	frames := []store.Frame{{Method: fmt.Sprint("space::Class::method", key/8), File: fmt.Sprint("file", key/400, ".cc"), Line: int32(key)}}
	if key%4 == 0 {
		frames = append([]store.Frame{{Method: fmt.Sprint("inlined", key%500), File: "vector", Line: int32(key % 500)}}, frames...)
	}
	function := &store.FunctionInfo{Offset: 8 + uint64(key)&^7, Signature: fmt.Sprint(frames[len(frames)-1].Method, "(Type", key/8%1000, " const&)")}
	return store.Location{Image: fmt.Sprint("/lib/", key/8%20), Address: 8 + uint64(key), Tier: store.Native, Frames: frames, Function: function}
}

// Hour returns an hour of unfolded samples, ten to a stack and in no order, so that caches help as little as they can.
// Each stack is 30 calls deep and shares all but its last few with another. There are 2,000 threads, 80,000 addresses
// and 12,500 methods, among them inlined0.
func Hour(samples int) view.View { return NewHour(samples).View() }

// Live is generated samples to which more can be added, as to a running counter.
type Live struct {
	store  *store.Store
	random *rand.Rand
	stacks []callPath
	rows   int
	step   store.Time // between two samples
}

// NewHour returns the samples of Hour.
func NewHour(samples int) *Live {
	random := rand.New(rand.NewPCG(1, 1))
	stacks := make([]callPath, samples/10)
	for i := range stacks {
		stacks[i] = make(callPath, 30)
		fresh := len(stacks[i])
		if i > 0 {
			copy(stacks[i], stacks[random.IntN(i)])
			fresh = 1 + random.IntN(10)
		}
		for depth := range fresh {
			stacks[i][depth] = store.Key(random.IntN(80_000))
		}
	}
	return newLive(random, stacks, samples)
}

// NewDeep returns an hour with one sample of each of some stacks, which share only their outermost frames. Each call
// is made from one of so many addresses.
func NewDeep(count, depth, addresses int) *Live {
	random := rand.New(rand.NewPCG(1, 2))
	stacks := make([]callPath, count)
	for i := range stacks {
		for range depth {
			stacks[i] = append(stacks[i], store.Key(1+9*random.IntN(addresses)))
		}
	}
	return newLive(random, stacks, count)
}

func newLive(random *rand.Rand, stacks []callPath, samples int) *Live {
	l := &Live{store: store.New(), random: random, stacks: stacks, step: store.Time(time.Hour) / store.Time(samples)}
	l.Add(samples)
	return l
}

// Add adds samples of stacks that are chosen at random, once each has one.
func (l *Live) Add(samples int) {
	for range samples {
		pid, stack := 1+l.random.Int32N(500), l.rows
		if stack >= len(l.stacks) {
			stack = l.random.IntN(len(l.stacks))
		}
		l.store.Add(&store.Sample{
			Time: store.Time(l.rows) * l.step, Process: &store.Process{Key: store.ProcessKey(pid), PID: pid, Name: "cc"},
			TID: pid*4 + l.random.Int32N(4), Labels: label.Values{label.Thread: "cc", label.Cgroup: "/"}, CPU: l.random.Int32N(8),
			Count: 1, Value: 1e7, Stack: l.stacks[stack],
		})
		l.rows++
	}
}

func (l *Live) snapshot() *store.Snapshot {
	return l.store.Snapshot(store.Moment{End: max(store.Time(time.Hour), store.Time(l.rows)*l.step), Inline: true})
}

// View returns the samples so far. It shares running sums with the earlier views.
func (l *Live) View() view.View { return view.Of(l.snapshot()) }

// Unread returns the samples so far, with no sum from an earlier read.
func (l *Live) Unread() view.View {
	snapshot := l.snapshot()
	snapshot.Series.Sums = new(running.Sums)
	return view.Of(snapshot)
}
