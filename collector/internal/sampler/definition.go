package sampler

import (
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/rights"
)

// Definition is what a counter counts.
type Definition struct {
	Event   event.Event
	Options option.Counter
	By      rights.User   // whose rights open a probe's file
	Roots   *procs.Family // the processes of pid=
	// Launcher is set for proffs run. It is the thread of ours whose next child is the target, from its exec on.
	Launcher int32
}

// Effective returns the options with their defaults filled in.
func (d Definition) Effective() option.Counter {
	options := d.Options.Effective(d.Event.Kind)
	if d.Launcher != 0 { // a command is followed to its end
		options.For = d.Options.For
	}
	return options
}

// Interval is the time between the samples of a busy CPU, or 0 if that depends on the program.
func (d Definition) Interval() time.Duration {
	switch o := d.Options; {
	case o.Hz != 0:
		return time.Second / time.Duration(o.Hz)
	case d.Event.Kind == event.Clock:
		return time.Duration(o.Period)
	}
	return 0
}
