// Package fakeview builds views from literal samples, for tests outside the collector, which cannot reach the store.
package fakeview

import (
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// Epoch is the Unix second at which every view starts.
const Epoch = 1_700_000_000

// Process is a program run. Processes are born in the order of their first samples.
type Process struct {
	PID, NSPID       int32
	Name             string
	UID              uint32
	Private, Outside bool
	Exited           time.Duration // after the epoch; 0 if it lives
	Hint             string
}

// Frame is a function.
type Frame struct {
	Image, Method string
	Tier          view.Tier
	File          string
	Line          int32
	Hint          string
	Offset        uint64
	Signature     string
}

// Sample is Count samples of 10 ms each.
type Sample struct {
	At        time.Duration // after the epoch
	Process   Process
	TID, CPU  int32
	Thread    string
	Cgroup    string
	Count     uint64
	Stack     []Frame // outermost first
	Truncated bool
}

// New returns a view that ends at end, with the samples before foldBefore folded into totals.
func New(samples []Sample, foldBefore, end time.Duration) view.View {
	const boot = time.Hour // the monotonic clock at the epoch
	s := store.New()
	processes := map[Process]store.ProcessKey{}
	keys := map[Frame]store.Key{}
	for _, sample := range samples {
		p := sample.Process
		if processes[p] == 0 {
			processes[p] = store.ProcessKey(len(processes) + 1)
		}
		process := store.Process{
			Key: processes[p], PID: p.PID, Parent: 1, NSPID: p.NSPID, Name: p.Name, Program: "/bin/" + p.Name, Cmdline: p.Name + " --serve",
			UID: p.UID, Private: p.Private, Outside: p.Outside, Start: store.Time(boot), Hint: p.Hint,
		}
		if p.Exited != 0 {
			process.End = store.Time(boot + p.Exited)
		}
		s.Add(&store.Sample{
			Time: store.Time(boot + sample.At), Process: &process, TID: sample.TID, Labels: label.Values{label.Thread: sample.Thread, label.Cgroup: sample.Cgroup}, CPU: sample.CPU,
			Count: sample.Count, Value: sample.Count * uint64(10*time.Millisecond), Stack: stack{sample.Stack, keys}, Truncated: sample.Truncated,
		})
	}
	if foldBefore > 0 {
		if err := s.Trim(store.Time(boot+foldBefore), 1<<30); err != nil {
			panic(err)
		}
	}
	return view.Of(s.Snapshot(store.Moment{
		Since: store.Time(boot), End: store.Time(boot + end), WallOffset: int64(Epoch*time.Second - boot), Inline: true,
	}))
}

type stack struct {
	frames []Frame
	keys   map[Frame]store.Key
}

func (s stack) Len() int { return len(s.frames) }

func (s stack) Key(i int) store.Key {
	f := s.frames[len(s.frames)-1-i]
	if s.keys[f] == 0 {
		s.keys[f] = store.Key(len(s.keys) + 1)
	}
	return s.keys[f]
}

func (s stack) Location(i int) store.Location {
	f := s.frames[len(s.frames)-1-i]
	return store.Location{
		Image: f.Image, Tier: f.Tier, Hint: f.Hint, Frames: []store.Frame{{Method: f.Method, File: f.File, Line: f.Line}},
		Function: &store.FunctionInfo{Offset: f.Offset, Signature: f.Signature},
	}
}
