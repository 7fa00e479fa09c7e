package rings

import (
	"errors"
	"os"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/jit/foreign"
)

// installTimeout bounds the reading of a probe's file, during which no other command runs.
const installTimeout = 10 * time.Second

// installation is an event that the kernel knows, and the way to take its probe out again.
type installation struct {
	event  event.Event
	remove func() error
}

func install(machine *event.Machine, d sampler.Definition) (installation, error) {
	done, err := foreign.Within(installTimeout, func() (done installation, err error) {
		var binary *os.File
		if d.Event.Kind.Traits().ProbesFile {
			if binary, err = d.By.Open(d.Event.Path); err != nil {
				return done, err
			}
			defer binary.Close()
		}
		done.event, done.remove, err = machine.Install(d.Event, binary)
		return done, err
	}, func(late installation) { _ = late.remove() }) // if that fails, the next mount removes it
	if errors.Is(err, foreign.ErrStalled) {
		return done, refusal.New(refusal.Busy, "%s could not be set up within %v; if its file is on a filesystem that does not answer, "+
			"copy it to a local one", d.Event.Name, installTimeout)
	}
	return done, err
}
