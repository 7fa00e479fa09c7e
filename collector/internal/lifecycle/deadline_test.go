package lifecycle

import (
	"log/slog"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/rights"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/sampler/rings"
	"github.com/proffs/proffs/collector/testdata/spinner"
)

func must[T any](value T, err error) T { return spinner.Must(value, err) }

// haltedDuringACommand returns with the command lock held, once for= has run out.
func haltedDuringACommand(t *testing.T) (*Commands, *engine.Counter) {
	options, log := append(spinner.Start(t), "for=1h"), slog.New(slog.DiscardHandler)
	e := engine.New(engine.Config{Settings: must(option.Settings{}.With(nil)), Log: log})
	t.Cleanup(e.Close)
	driver := must(rings.NewDriver(rings.Config{Host: engine.Sync{Engine: e}, Machine: event.Host(), Features: must(rings.Probe(event.Host()))}))
	t.Cleanup(driver.Close)
	c := New(Config{Engine: e, Machine: event.Host(), DriverFor: func(event.Kind) sampler.Driver { return driver }, Log: log})
	must(0, c.New(rights.User{}, "k", "cpu-clock", options))
	t.Cleanup(func() {
		if !t.Failed() { // or the command lock may still be held
			c.Close()
		}
	})
	awaitSamples(t, c)

	k := e.All()[0]
	c.mu.Lock()
	c.do.setDeadline(k, time.Now())
	spinner.Until(t, "the deadline has halted it", func() bool { return k.State().Halted })
	return c, k
}

func read(c *Commands) engine.Snapshot {
	c.do.sync.Samples(engine.ReadTimeout)
	return must(c.do.sync.Snapshots())[0]
}

func awaitSamples(t *testing.T, c *Commands) {
	before := read(c).Taken
	spinner.Until(t, "samples come", func() bool { return read(c).Taken > before+100 })
}

func TestASlowCommandDoesNotProlongFor(t *testing.T) {
	c, k := haltedDuringACommand(t)
	halted := read(c)
	time.Sleep(100 * time.Millisecond)
	c.mu.Unlock()
	spinner.Until(t, "it stops", func() bool { return !k.State().Running })
	stopped := read(c)
	if stopped.Stats.Count != halted.Stats.Count {
		t.Errorf("the count went on from %d to %d", halted.Stats.Count, stopped.Stats.Count)
	}
	if late := stopped.Samples.End - halted.Samples.End; late > 0 {
		t.Errorf("it ends %v after it was seen halted", time.Duration(late))
	}
}

func TestAStartThatOvertakesADeadlineRunsAgain(t *testing.T) {
	c, k := haltedDuringACommand(t)
	err := c.do.start([]*engine.Counter{k})
	c.mu.Unlock()
	must(0, err)
	if awaitSamples(t, c); !k.State().Running {
		t.Error("the old deadline has stopped the new run")
	}
}
