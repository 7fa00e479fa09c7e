package collector

import (
	"errors"
	"os"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/jit/foreign"
)

// installPatience bounds the reading of a probe's file, during which no other command runs.
const installPatience = 10 * time.Second

// installation is an event that the kernel knows, and the way to take its probe out again.
type installation struct {
	event  event.Event
	remove func() error
}

func (c *Collector) install(d definition) (installation, error) {
	done, err := foreign.Within(installPatience, func() (done installation, err error) {
		var binary *os.File
		if d.event.Kind == event.Uprobe {
			if binary, err = d.by.Open(d.event.Path); err != nil {
				return done, err
			}
			defer binary.Close()
		}
		done.event, done.remove, err = c.machine.Install(d.event, binary)
		return done, err
	}, func(late installation) { _ = late.remove() }) // the next mount takes what is left
	if errors.Is(err, foreign.ErrStalled) {
		return done, refusal.New(refusal.Busy, "%s could not be set up within %v; if its file is on a filesystem that does not answer, "+
			"copy it to a local one", d.event.Name, installPatience)
	}
	return done, err
}
