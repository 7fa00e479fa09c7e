package collector

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/procs"
)

const defaultEvent = "cpu-clock"

// NewDefault makes the counter that a mount starts with.
func (c *Collector) NewDefault(paused bool) error {
	var options []string
	if paused {
		options = append(options, "paused")
	}
	return c.New(ourselves(), engine.DefaultCounter, defaultEvent, options)
}

// New makes a counter, which runs unless an option says paused. Repeating a definition changes nothing.
func (c *Collector) New(by Caller, name, event string, options []string) error {
	return c.commands.New(by.user(), name, event, options)
}

// Launch makes the default counter for one command and its children, from its exec on. start must start the command,
// and is called on a thread whose children inherit the events.
func (c *Collector) Launch(event string, options []string, start func() error) error {
	return c.commands.Launch(ourselves().user(), event, options, start)
}

// SetOptions changes a counter's options and keeps its samples.
func (c *Collector) SetOptions(by Caller, name string, options []string) error {
	return c.commands.SetOptions(by.user(), name, options)
}

// Start starts the named counters, or all. On one that is running, the time of for= begins anew.
func (c *Collector) Start(names ...string) error { return c.commands.Start(names) }

// Stop stops the named counters, or all, and keeps their samples.
func (c *Collector) Stop(names ...string) error { return c.commands.Stop(names) }

// Reset drops the samples and the count of the named counters, or of all.
func (c *Collector) Reset(names ...string) error { return c.commands.Reset(names) }

// Delete removes a counter and its samples.
func (c *Collector) Delete(name string) error { return c.commands.Delete(name) }

// Definition is a counter as a command would make it.
type Definition struct {
	Name, Event string
	Options     []string // unquoted words, without paused
	Running     bool
	// Spent means that all the processes of its pid option have exited, so that it cannot be made again. If only some
	// have, Options leaves them out.
	Spent bool
}

// Counters lists the counters: the default first, then by name.
func (c *Collector) Counters() []Definition {
	var list []Definition
	for _, k := range c.engine.List() {
		options := k.Definition.Options
		live := slices.DeleteFunc(slices.Clone(options.PIDs), procs.IsFree)
		if len(live) > 0 {
			options.PIDs = live
		}
		list = append(list, Definition{
			Name: k.Name, Event: k.Definition.Event.Name, Options: options.Words(), Running: k.Running, Spent: len(options.PIDs) > len(live),
		})
	}
	return list
}
