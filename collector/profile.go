package collector

import (
	"time"

	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// Profile is a counter at one moment, live or saved.
type Profile struct {
	Name, Event, Unit string
	Running           bool
	// Status has the options and the state. What depends on the samples is in the view's summary.
	Status []Field
	Count  uint64   // the kernel's own, since the last reset
	Notes  []string // what a reader of any report should know
	View   view.View

	CountOnly bool   // it takes no samples
	Lost      uint64 // samples that the kernel dropped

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
	c.settle(readPatience)
	complete := need == Counts || c.improveNames(c.detailFor(need), latePatience)
	c.mu.Lock()
	defer c.mu.Unlock()
	k, err := c.find(name)
	if err != nil {
		return Profile{}, err
	}
	snapshot, err := c.snapshot(k, complete)
	if err != nil {
		return Profile{}, err
	}
	profile := profileOf(snapshot)
	profile.Running = k.running
	return profile, nil
}

// AwaitNames waits, as long as a save would, until the samples taken so far have the names that they can get.
func (c *Collector) AwaitNames() { c.awaitNames() }

func (c *Collector) awaitNames() (complete bool) {
	deadline := time.Now().Add(savePatience)
	c.settle(savePatience)
	return c.improveNames(resolve.Lines, max(time.Until(deadline), latePatience))
}

func (c *Collector) detailFor(need Need) resolve.Detail {
	c.mu.Lock()
	defer c.mu.Unlock()
	if need == Lines || c.settings.Inline == option.On {
		return resolve.Lines
	}
	return resolve.Symbols
}

func profileOf(k session.Counter) Profile {
	return Profile{
		Name: k.Name, Event: k.Event, Unit: k.Unit, Status: k.Status, Count: k.Count, Notes: k.Notes, View: view.Of(k.Samples),
		CountOnly: k.CountOnly(), Lost: k.Lost(), PublicEvent: k.PublicEvent(), PublicStatus: k.PublicStatus(),
	}
}

// snapshot describes a counter as it is now. mu is held.
func (c *Collector) snapshot(k *counter, namesComplete bool) (session.Counter, error) {
	tally, err := k.tally()
	if err != nil {
		return session.Counter{}, err
	}
	moment := store.Moment{
		Since: store.Time(k.since), End: store.Time(k.stoppedAt), WallOffset: k.wallOffset, Inline: c.settings.Inline == option.On,
	}
	if k.running {
		moment.End, moment.WallOffset = store.Time(perf.Now()), c.engine.clock.offset()
	}
	notes := c.notes(k, tally)
	if !namesComplete {
		notes = append(notes, "debug information is still being read, so some names, inlined functions and lines are missing; read again")
	}
	return session.Counter{
		Name: k.name, Event: k.event.Name, Unit: k.event.Unit, Count: tally.Count, Notes: notes,
		Status:  c.status(k, tally, time.Unix(0, int64(k.since)+moment.WallOffset)),
		Samples: k.samples.Snapshot(moment),
	}, nil
}

// Process describes the live holder of a PID, which need not have any samples.
func (c *Collector) Process(pid int32) (view.ProcessInfo, bool) {
	p, ok := procs.Describe(pid)
	if !ok {
		return view.ProcessInfo{}, false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return view.ProcessInfo{
		PID: pid, Parent: p.Parent, NSPID: p.NSPID, Name: p.Name, Program: p.Program, Cmdline: p.Cmdline,
		UID: p.UID, Private: p.Private, Start: time.Unix(0, int64(p.Start)+c.engine.clock.offset()),
	}, true
}
