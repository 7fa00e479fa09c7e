package collector

import (
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/status"
)

// Usage describes an option or a setting, by the strings Name, Syntax and Help.
type Usage = option.Usage

// Options describes the options of a counter.
func Options() []Usage { return option.CounterUsage() }

// Settings describes the settings of a collector.
func Settings() []Usage { return option.SettingsUsage() }

// SetSettings applies KEY=VALUE words, all or none.
func (c *Collector) SetSettings(assignments []string) error {
	return c.commands.SetSettings(assignments)
}

// Settings returns the present settings.
func (c *Collector) Settings() []Field { return status.Fields(c.engine.Given().Assignments()) }

// Memory returns the memory setting in bytes, or as much of it as the cgroup of a process that the collector owns has room for.
func (c *Collector) Memory() int64 { return c.engine.Settings().Memory }
