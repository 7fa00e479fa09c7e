package rings

import (
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/testdata/spinner"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
	"github.com/proffs/proffs/testdata/need"
)

func must[T any](value T, err error) T { return spinner.Must(value, err) }

func newDriver(t testing.TB) (engine.Sync, *Driver) {
	log := slog.New(slog.DiscardHandler)
	e := engine.Sync{Engine: engine.New(engine.Config{Settings: must(option.Settings{}.With(nil)), Log: log})}
	t.Cleanup(e.Close)
	kernel := bpf.NewKernel()
	t.Cleanup(kernel.Close)
	driver := must(NewDriver(Config{Host: e, Machine: event.Host(), Features: must(Probe(event.Host())), BPF: kernel, Log: log}))
	t.Cleanup(driver.Close)
	return e, driver
}

func start(t testing.TB, e engine.Sync, driver sampler.Driver, def sampler.Definition) *engine.Counter {
	k := e.NewCounter(engine.DefaultCounter, driver)
	s := must(k.Open(def))
	t.Cleanup(s.Close)
	k.Define(def, nil)
	k.Add()
	k.Attach(s)
	s.Info().Tracker.Enable()
	e.Scan(s.Info().Tracker.Members())
	k.Start()
	return k
}

func TestOnlyBusyRingsOfAClockArePolled(t *testing.T) {
	const capacity = 16
	now := time.Now()
	clock := fillRate{interval: 10 * time.Millisecond, steady: true, records: 1}
	if got := clock.pollInterval(capacity, now); got != sampler.Forever {
		t.Errorf("quiet rings are polled every %v", got)
	}
	clock.records = 100
	if got := clock.pollInterval(capacity, now); got != 40*time.Millisecond {
		t.Errorf("busy rings are polled every %v, want a quarter of the 160 ms that they hold", got)
	}
	if got := clock.pollInterval(capacity, now.Add(2*pollFor)); got != sampler.Forever {
		t.Errorf("rings that have gone quiet are polled every %v", got)
	}
	bursty := fillRate{interval: 10 * time.Millisecond, records: 100}
	if got := bursty.pollInterval(capacity, now); got != sampler.Forever {
		t.Errorf("rings that can fill at once are polled every %v", got)
	}
}

func TestARingHoldsFewerOfTheDeepStacksThatItHasSeen(t *testing.T) {
	def := spinner.Define(append(spinner.Start(t), "stacks=fp", "ring=64K")...)
	e, driver := newDriver(t)
	s := start(t, e, driver, def).State().Sampler.(*Sampler)
	spinner.Until(t, "the size of records is followed", func() bool {
		e.Drain()
		return s.fill.largest > 0
	})
	s.fill.largest = 1 << 10
	if got := s.ringCapacity(); got > 68 { // with the ring's control page
		t.Errorf("a ring of 64K is taken to hold %d samples of 1K", got)
	}
}

func TestANearlyFullRingTakesSamplesWithLessOfTheirStacks(t *testing.T) {
	def := spinner.Define(append(spinner.Start(t), "bpf=on", "ring=512K")...)
	e, driver := newDriver(t)
	k := start(t, e, driver, def)
	s := k.State().Sampler
	var stats sampler.Stats
	spinner.Until(t, "the unread ring overflows", func() bool {
		stats = must(s.Stats())
		return stats.Lost > 0 || !driver.Features.LostCounts && stats.Crowded > 100
	})
	k.Halt()
	if notes := strings.Join(driver.Notes(def, stats), "\n"); stats.Crowded < 100 || !strings.Contains(notes, "nearly full ring") {
		t.Errorf("%d stacks were cut before the first loss, and the notes are %q", stats.Crowded, notes)
	}

	e.Samples(engine.ReadTimeout)
	before := must(s.Stats()).Crowded
	k.Start()
	spinner.Until(t, "samples come again", func() bool { return s.(*Sampler).events.Unread() })
	if after := must(s.Stats()).Crowded; after != before {
		t.Errorf("%d stacks were cut in a ring that had been read", after-before)
	}
}

// slowHandler calls wait for each sample, in place of unwinding it.
type slowHandler struct {
	Handler
	wait func(*perf.Sample)
}

func (h slowHandler) Sample(_ ingest.Origin, raw *perf.Sample, _ *resolve.Sample) { h.wait(raw) }

func TestTheSampleInHandStillTakesItsRoomInTheRing(t *testing.T) {
	const stackBytes = 150 << 10 // the ring has no room for two
	program := filepath.Join(t.TempDir(), "deep")
	build := exec.Command(need.Program(t, "gcc"), "-x", "c", "-", "-o", program)
	build.Stdin = strings.NewReader(fmt.Sprintf("int main(void) { volatile char room[%d] = {1}; while (room[0]) {} }", stackBytes))
	must(0, build.Run())
	def := spinner.Define(spinner.Run(t, "taskset", "-c", "0", program), "hz=20", "bpf=on", "ring=256K")
	e, driver := newDriver(t)
	s := start(t, e, driver, def).State().Sampler.(*Sampler)
	var before, after sampler.Stats
	s.handler = slowHandler{s.handler, func(raw *perf.Sample) {
		if len(raw.Stack) >= stackBytes && after == before {
			before = must(s.Stats())
			spinner.Until(t, "the ring is crowded", func() bool {
				after = must(s.Stats())
				return after.Crowded > before.Crowded || after.Lost > before.Lost
			})
		}
	}}
	spinner.Until(t, "a deep stack has been in hand", func() bool {
		e.Drain()
		return after != before
	})
	if after.Lost > before.Lost {
		t.Errorf("%d samples were lost meanwhile", after.Lost-before.Lost)
	}
}

func TestAPanicOverASampleCountsItAsLost(t *testing.T) {
	def := spinner.Define(spinner.Start(t)...)
	e, driver := newDriver(t)
	k := start(t, e, driver, def)
	s := k.State().Sampler.(*Sampler)
	r := s.handler.(*periodic).sink.Recording
	stored := func() uint64 {
		e.Samples(engine.ReadTimeout)
		return view.Of(must(e.Snapshots())[0].Samples).Summary().Samples
	}
	spinner.Until(t, "samples come", func() bool { return stored() > 100 })

	var samples *store.Store
	before := stored()
	e.Do(func() { samples, r.Samples = r.Samples, nil }) // storing now panics, and so does the housekeeping
	spinner.Until(t, "samples are counted as lost", func() bool {
		engine.NewLoop(e.Engine, false).Iterate()
		return s.stats.Lost >= 100
	})
	e.Do(func() { r.Samples = samples })

	spinner.Until(t, "samples come again", func() bool { return stored() > before+100 })
	k.Halt()
	if stored, shown := stored(), must(e.Snapshots())[0].Stats.Lost; shown < 100 || stored+s.stats.Lost != r.Taken {
		t.Errorf("%d samples were taken, %d stored and %d lost", r.Taken, stored, shown)
	}
}
