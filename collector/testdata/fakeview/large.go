package fakeview

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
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
func Hour(samples int) view.View {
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
	s := store.New()
	for i := range samples {
		pid, stack := 1+random.Int32N(500), i
		if i >= len(stacks) {
			stack = random.IntN(len(stacks))
		}
		s.Add(&store.Sample{
			Time: store.Time(i) * (store.Time(time.Hour) / store.Time(samples)), Process: &store.Process{Key: store.ProcessKey(pid), PID: pid, Name: "cc"},
			TID: pid*4 + random.Int32N(4), Labels: label.Values{label.Thread: "cc", label.Cgroup: "/"}, CPU: random.Int32N(8), Count: 1, Value: 1e7, Stack: stacks[stack],
		})
	}
	return view.Of(s.Snapshot(store.Moment{End: store.Time(time.Hour), Inline: true}))
}
