// Package fakeview builds views from literal samples, for tests outside the collector, which cannot reach the store.
package fakeview

import (
	"cmp"
	"time"

	"github.com/proffs/proffs/collector/internal/containers"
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
	Container string // with Pod, in place of what Cgroup tells
	Pod       string
	Count     uint64
	Stack     []Frame // outermost first
	Truncated bool
}

// New returns a view that ends at end, with the samples before foldBefore folded into totals.
func New(samples []Sample, foldBefore, end time.Duration) view.View {
	return Recording{Samples: samples, FoldBefore: foldBefore, End: end}.View()
}

// Span is a stretch of time after the epoch.
type Span struct{ From, To time.Duration }

// Recording is all that can be said of a view. Its times are after the epoch.
type Recording struct {
	Samples                []Sample
	Period                 time.Duration // of a sample, if not 10 ms
	Since, FoldBefore, End time.Duration
	Runs                   []Span                 // nil: all the time
	Coarse                 map[Span]time.Duration // the samples there must be at the starts of such steps
}

// View returns the view of the whole recording.
func (r Recording) View() view.View {
	const boot = time.Hour // the monotonic clock at the epoch
	s := store.New()
	processes := map[Process]store.ProcessKey{}
	keys := map[Frame]store.Key{}
	for _, sample := range r.Samples {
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
		labels, in := label.Values{label.Thread: sample.Thread}, containers.FromPath(sample.Cgroup)
		in.Container, in.Pod = cmp.Or(sample.Container, in.Container), cmp.Or(sample.Pod, in.Pod)
		in.Apply(&labels)
		s.Add(&store.Sample{
			Time: store.Time(boot + sample.At), Process: &process, TID: sample.TID, Labels: labels, CPU: sample.CPU,
			Count: sample.Count, Value: sample.Count * uint64(cmp.Or(r.Period, 10*time.Millisecond)), Stack: stack{sample.Stack, keys}, Truncated: sample.Truncated,
		})
	}
	if r.FoldBefore > 0 {
		if err := s.Trim(store.Time(boot+r.FoldBefore), 1<<30); err != nil {
			panic(err)
		}
	}
	moment := store.Moment{Since: store.Time(boot + r.Since), End: store.Time(boot + r.End), WallOffset: int64(Epoch*time.Second - boot), Inline: true}
	period := func(s Span) store.Period {
		return store.Period{From: store.Time(boot + s.From), To: store.Time(boot + s.To)}
	}
	for _, run := range r.Runs {
		moment.Runs = append(moment.Runs, period(run))
	}
	for span, step := range r.Coarse {
		moment.Coarse = append(moment.Coarse, store.CoarsePeriod{Period: period(span), Step: step})
	}
	return view.Of(s.Snapshot(moment))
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
