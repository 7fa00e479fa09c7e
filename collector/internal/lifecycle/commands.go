// Package lifecycle carries out the commands that make, change, start, stop and delete counters.
//
// Commands open events and read /proc, so they may block. They run one at a time under the command lock, and take the
// engine's lock only for moments, so sampling and reads go on meanwhile. Each does all that can fail before it changes
// anything.
package lifecycle

import (
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/rights"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
)

const maxCounters = 64

// Config is how Commands is set up.
type Config struct {
	Engine    *engine.Engine
	Machine   *event.Machine
	Hierarchy cgroups.Hierarchy
	DriverFor func(event.Kind) sampler.Driver
	Log       *slog.Logger
}

// Commands changes the counters of an engine. It is safe for concurrent use.
type Commands struct {
	machine   *event.Machine
	hierarchy cgroups.Hierarchy
	driverFor func(event.Kind) sampler.Driver

	mu     sync.Mutex // the command lock; transitions needs it held
	closed bool
	do     transitions
}

// New returns the commands for an engine.
func New(config Config) *Commands {
	c := &Commands{machine: config.Machine, hierarchy: config.Hierarchy, driverFor: config.DriverFor}
	c.do = transitions{sync: engine.Sync{Engine: config.Engine}, log: config.Log, commands: &c.mu}
	return c
}

// Close removes all counters, and refuses new ones.
func (c *Commands) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, k := range c.do.sync.All() {
		c.do.remove(k)
	}
}

// BeforeCounters runs work with the command lock held, unless there are counters or Close has been called.
func (c *Commands) BeforeCounters(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed && len(c.do.sync.All()) == 0 {
		work()
	}
}

// New makes a counter, which runs unless an option says paused. Repeating a definition changes nothing.
func (c *Commands) New(by rights.User, name, event string, options []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	def, err := c.define(by, name, event, options)
	if err != nil {
		return err
	}
	if same, err := c.do.sync.Counters(name); err == nil {
		old := same[0].State().Definition
		if old.Event.Name == def.Event.Name && old.Options.Same(def.Event.Kind, def.Options) {
			return nil
		} else if !def.Options.Replace {
			return refusal.New(refusal.Exists,
				"counter %s exists with another definition; add the word replace, or write set to counters/%s/ctl to keep its samples", name, name)
		}
	} else if len(c.do.sync.All()) >= maxCounters {
		return refusal.New(refusal.NoResources, "there are %d counters, which is the limit; delete one", maxCounters)
	}
	if err := c.locate(&def.Options); err != nil {
		return err
	}
	if def.Roots, err = findRoots(def.Options.PIDs); err != nil {
		return err
	}
	return c.do.create(name, def, c.driverFor(def.Event.Kind))
}

// Launch makes the default counter for one command and its children, from its exec on. start must start the command,
// and is called on a thread whose children inherit the events.
func (c *Commands) Launch(by rights.User, event string, options []string, start func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A placeholder pid lets the options be checked as those of a counter that has a target.
	def, err := c.define(by, engine.DefaultCounter, event, append([]string{"pid=1"}, options...))
	if err != nil {
		return err
	}
	def.Options.PIDs, def.Launcher = nil, int32(unix.Gettid())
	if err := c.do.create(engine.DefaultCounter, def, c.driverFor(def.Event.Kind)); err != nil {
		return err
	}
	if err := start(); err != nil {
		return err
	}
	if holder, ok := c.do.sync.All()[0].State().Sampler.(sampler.LaunchHolder); ok {
		return holder.Launched()
	}
	return nil
}

func (c *Commands) define(by rights.User, name, event string, options []string) (def sampler.Definition, err error) {
	if c.closed {
		return def, refusal.New(refusal.Busy, "proffs is shutting down")
	}
	if !engine.IsCounterName(name) {
		return def, refusal.New(refusal.Invalid,
			"%q cannot name a counter; use up to 60 letters, digits and _.+@-, as in: new faults page-faults", name)
	}
	if err := sampler.CheckDescriptors(); err != nil {
		return def, err
	}
	def.By = by
	if def.Event, err = c.machine.Parse(event); err != nil {
		return def, err
	}
	def.Options, err = option.New(def.Event.Kind, options)
	return def, err
}

// locate finds the cgroup, or the processes, of container= or service=.
func (c *Commands) locate(o *option.Counter) (err error) {
	switch {
	case o.Container != "":
		o.Cgroup, err = c.hierarchy.Container(o.Container)
	case o.Service != "":
		o.Cgroup, o.PIDs, err = c.hierarchy.Service(o.Service)
	}
	return err
}

func findRoots(pids []int32) (*procs.Family, error) {
	if len(pids) == 0 {
		return nil, nil
	}
	var roots []procs.Root
	for _, pid := range pids {
		root, err := procs.FindRoot(pid)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return procs.NewFamily(roots), nil
}

// SetOptions changes a counter's options and keeps its samples.
func (c *Commands) SetOptions(by rights.User, name string, options []string) error {
	return c.each([]string{name}, func(counters []*engine.Counter) (err error) {
		k := counters[0]
		old := k.State()
		def, images := old.Definition, old.Images
		def.By = by
		if def.Options, err = def.Options.With(def.Event.Kind, options); err != nil {
			return err
		}
		if err := c.locate(&def.Options); err != nil {
			return err
		}
		if !slices.Equal(def.Options.PIDs, old.Definition.Options.PIDs) {
			if def.Roots, err = findRoots(def.Options.PIDs); err != nil {
				return err
			}
		}
		if !slices.Equal(def.Options.Images, old.Definition.Options.Images) {
			images = ingest.NewImageFilter(def.Options.Images, by)
		}
		c.do.sync.Drain() // the latest forks may be of orphans, which only their records tell
		return c.do.redefine(k, def, images)
	})
}

// Start starts the named counters, or all. On one that is running, the time of for= begins anew.
func (c *Commands) Start(names []string) error { return c.each(names, c.do.start) }

// Stop stops the named counters, or all, and keeps their samples.
func (c *Commands) Stop(names []string) error {
	return c.each(names, func(counters []*engine.Counter) error {
		c.do.stop(counters...)
		return nil
	})
}

// Reset drops the samples and the count of the named counters, or of all.
func (c *Commands) Reset(names []string) error { return c.each(names, c.do.sync.Reset) }

// Delete removes a counter and its samples.
func (c *Commands) Delete(name string) error {
	return c.each([]string{name}, func(counters []*engine.Counter) error {
		if name == engine.DefaultCounter {
			return refusal.New(refusal.Invalid, "the default counter cannot be deleted; write 'stop default' and 'reset default' instead")
		}
		c.do.remove(counters[0])
		return nil
	})
}

func (c *Commands) each(names []string, act func([]*engine.Counter) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	counters, err := c.do.sync.Counters(names...)
	if err != nil {
		return err
	}
	return act(counters)
}

// SetSettings applies KEY=VALUE words, all or none.
func (c *Commands) SetSettings(assignments []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.do.sync
	old := e.Given()
	settings, err := old.With(assignments)
	if err != nil {
		return err
	}
	if settings.JIT == old.JIT {
		e.SetSettings(settings)
		return nil
	}
	e.Samples(engine.ReadTimeout) // so that it holds from this moment, not from that of the oldest waiting sample
	e.SetSettings(settings)
	e.Runtimes(engine.ReadTimeout, func(*procs.Process) bool { return true })
	return nil
}
