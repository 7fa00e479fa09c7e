package collector

import (
	"time"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/status"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// Profile is a counter at one moment, live or saved.
type Profile struct {
	Name, Event, Unit string
	Running           bool
	Past              bool // it is a window of the past
	// Status has the options and the state. What depends on the samples is in the view's summary.
	Status []Field
	Count  uint64   // the kernel's own, since the last reset
	Notes  []string // what a reader of any report should know
	View   view.View

	CountOnly bool   // it takes no samples
	Lost      uint64 // samples that the kernel dropped
	Period    uint64 // the option period, or 0
	// StackLimits says which of its options can cut a stack short.
	StackLimits []string

	// PublicEvent and PublicStatus are the parts of Event and Status that any user of the machine may see.
	PublicEvent  string
	PublicStatus []Field
}

// Need is what a reader will look at. Names take longer than counts, and lines longer still.
type Need uint8

// The needs. Each includes those before it.
const (
	Counts  Need = iota // samples by process, image or time
	Methods             // with inlined ones, if that setting is on
	Lines
)

// ProfileFor returns a counter with every sample taken before the call, named in as much detail as the reader needs.
func (c *Collector) ProfileFor(name string, need Need) (Profile, error) {
	return c.profile(name, c.awaitNames(need, c.engine.Names))
}

// Poll is ProfileFor for a reader that comes back every second: it seldom searches again for a missing debug file.
//
// Deprecated: plumbing between proffs's own packages.
func (c *Collector) Poll(name string, need Need) (Profile, error) {
	return c.profile(name, c.awaitNames(need, c.engine.PollNames))
}

func (c *Collector) profile(name string, complete bool) (Profile, error) {
	snapshots, err := c.engine.Snapshots(name)
	if err != nil {
		return Profile{}, err
	}
	profile := profileOf(status.Describe(snapshots[0], c.features, complete))
	profile.Running = snapshots[0].Running
	return profile, nil
}

// awaitNames waits as long as a read may, and reports whether that was enough.
func (c *Collector) awaitNames(need Need, names func(resolve.Detail, time.Duration) bool) (complete bool) {
	c.engine.Samples(engine.ReadTimeout)
	switch need {
	case Counts:
		return true
	case Lines:
		return names(resolve.Lines, engine.DetailTimeout)
	default:
		return names(c.engine.MethodDetail(), engine.DetailTimeout)
	}
}

// AwaitNames waits, as long as a save would, until the samples taken so far have the names that they can get.
func (c *Collector) AwaitNames() { c.engine.AllNames() }

func profileOf(k session.Counter) Profile {
	return Profile{
		Name: k.Name, Event: k.Event, Unit: k.Unit, Status: k.Status, Count: k.Count, Notes: k.Notes, View: view.Of(k.Samples),
		CountOnly: k.CountOnly(), Lost: k.Lost(), Period: k.Period(), StackLimits: k.StackLimits(),
		PublicEvent: k.PublicEvent(), PublicStatus: k.PublicStatus(),
	}
}

// Process describes the live holder of a PID, which need not have any samples.
func (c *Collector) Process(pid int32) (view.ProcessInfo, bool) {
	return describeProcess(pid, c.engine.WallOffset())
}

func describeProcess(pid int32, wallOffset int64) (view.ProcessInfo, bool) {
	p, ok := procs.Describe(pid)
	if !ok {
		return view.ProcessInfo{}, false
	}
	in := cgroups.Identify(cgroups.PathOf(pid), pid)
	return view.ProcessInfo{
		Cgroup: in.Cgroup, Container: in.Container, Pod: in.Pod, Service: in.Service,
		PID: pid, Parent: p.Parent, NSPID: p.NSPID, Name: p.Name, Program: p.Program, Cmdline: p.Cmdline,
		UID: p.UID, Private: p.Private, Start: time.Unix(0, int64(p.Start)+wallOffset),
	}, true
}
