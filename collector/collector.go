// Package collector runs counters: it opens their kernel events, reads their records in time order, has each sample
// named, and keeps the samples for queries and sessions.
//
// A read gets every sample taken before it asked. Samples are queried through package view, and set beside their code
// by package listing.
//
// A Collector is safe for concurrent use. Its errors are refusals.
package collector

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/export"
	"github.com/proffs/proffs/collector/internal/lifecycle"
	budget "github.com/proffs/proffs/collector/internal/memory"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/past"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/memory"
	"github.com/proffs/proffs/collector/internal/sampler/rings"
	"github.com/proffs/proffs/collector/internal/sampler/wait"
	"github.com/proffs/proffs/collector/internal/session"
)

// Field is a line of a status file: the strings Key and Value.
type Field = session.Field

// Config is how a collector is set up. The zero value works, but cannot save sessions.
type Config struct {
	Settings   []string // KEY=VALUE
	DebugDirs  []string // searched for debug files
	SessionDir string
	Log        *slog.Logger // nil logs nothing
	Version    string       // recorded in sessions
	// OwnsProcess lets the collector set Go's memory limit, so that the memory setting holds for the whole process. It then
	// also keeps within the hard limit of the process's cgroup.
	OwnsProcess bool
}

// Collector is a set of counters.
type Collector struct {
	config   Config
	machine  *event.Machine
	features perf.Features
	sessions *Sessions
	engine   engine.Sync
	commands *lifecycle.Commands
	export   atomic.Pointer[export.Exporter] // nil unless it has been started
	keeper   atomic.Pointer[past.Keeper]     // likewise
	close    func()
}

// Open returns a collector with no counters. It fails if this process may use no perf events at all.
func Open(config Config) (*Collector, error) {
	settings, err := option.Settings{}.With(config.Settings)
	if err != nil {
		return nil, err
	}
	if err := procs.CheckProc(); err != nil {
		return nil, err
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	c := &Collector{config: config, machine: event.Host(), sessions: OpenSessions(config.SessionDir)}
	if c.features, err = rings.Probe(c.machine); err != nil {
		return nil, err
	}
	hierarchy, kernel := cgroups.Find(), bpf.NewKernel()
	var allowedMemory func() int64
	if config.OwnsProcess {
		allowedMemory = budget.Allowed
	}
	e := engine.New(engine.Config{
		Settings: settings, DebugDirs: config.DebugDirs, Hierarchy: hierarchy, Log: config.Log, Capturer: kernel.Walkers,
		SharedBytes: kernel.Bytes, AllowedMemory: allowedMemory,
	})
	e.Pool().SetCache(c.sessions.dir.TrimCache)
	c.engine = engine.Sync{Engine: e}
	perfRings, err := rings.NewDriver(rings.Config{
		Host: c.engine, Machine: c.machine, Features: c.features, Hierarchy: hierarchy, BPF: kernel,
		Log: config.Log, OwnsProcess: config.OwnsProcess,
	})
	if err != nil {
		e.Close()
		return nil, err
	}
	c.commands = lifecycle.New(lifecycle.Config{Engine: e, Machine: c.machine, Hierarchy: hierarchy, DriverFor: drivers(perfRings), Log: config.Log})

	loop, quit := engine.NewLoop(e, config.OwnsProcess), make(chan struct{})
	if err := loop.Start(); err != nil {
		perfRings.Close()
		e.Close()
		return nil, err
	}
	go c.commands.WatchCPUs(quit)
	c.close = sync.OnceFunc(func() {
		close(quit)
		c.commands.Close()
		if k := c.keeper.Load(); k != nil {
			if err := k.Close(); err != nil {
				config.Log.Warn("the last samples may be missing from the past", "error", err)
			}
		}
		if x := c.export.Load(); x != nil {
			x.Close()
		}
		loop.Stop()
		perfRings.Close()
		e.Close()
		kernel.Close()
	})
	return c, nil
}

// drivers says how each kind of event is sampled.
func drivers(perfRings *rings.Driver) func(event.Kind) sampler.Driver {
	allocations := &memory.Driver{Rings: perfRings}
	own := map[event.Kind]sampler.Driver{
		event.Wait:  wait.Driver{Rings: perfRings},
		event.Alloc: allocations,
		event.Heap:  allocations,
	}
	return func(kind event.Kind) sampler.Driver { return cmp.Or[sampler.Driver](own[kind], perfRings) }
}

// Close stops all counters, and gives the kernel back its events and probes. Samples can no longer be read.
// An export gets a few seconds to send its last ones.
func (c *Collector) Close() error {
	c.close()
	return nil
}

// SweepProbes removes the probes that killed daemons have left in the kernel.
func (c *Collector) SweepProbes() error { return c.machine.SweepProbes() }

// SessionDir is where sessions are saved.
func (c *Collector) SessionDir() string { return c.config.SessionDir }

// DebugDirs returns the directories that the collector searches for debug files.
func (c *Collector) DebugDirs() []string { return c.config.DebugDirs }

// Events lists what this machine can count, as kind and name.
func (c *Collector) Events() []Field {
	var list []Field
	for _, e := range c.machine.List() {
		list = append(list, Field{Key: e.Kind, Value: e.Name})
	}
	return list
}
