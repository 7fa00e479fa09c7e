package engine

import (
	"bufio"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/cgroups"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/testdata/fakesampler"
	"github.com/proffs/proffs/collector/testdata/spinner"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

const pid = fakesampler.PID

func must[T any](value T, err error) T { return spinner.Must(value, err) }

func newEngine(t testing.TB, settings ...string) Sync {
	e := New(Config{Settings: must(option.Settings{}.With(settings)), Hierarchy: cgroups.Hierarchy{}, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(e.Close)
	return Sync{e}
}

func start(e Sync, name string, driver sampler.Driver, def sampler.Definition) *Counter {
	k := e.NewCounter(name, driver)
	s := must(k.Open(def))
	k.Define(def, nil)
	k.Add()
	k.Attach(s)
	k.Start()
	return k
}

func startFake(e Sync, name string) (*Counter, *fakesampler.Sampler) {
	fake := &fakesampler.Sampler{}
	return start(e, name, fake, sampler.Definition{}), fake
}

func read(e Sync, name string) view.View {
	e.Samples(ReadTimeout)
	return view.Of(must(e.Snapshots(name))[0].Samples)
}

// takeRound is one round of a subscriber.
func takeRound(e Sync, s *Subscription) ([]Batch, uint64) {
	s.Ended()
	e.Samples(ReadTimeout)
	s.Mark()
	return s.Take()
}

func TestASamplerChoosesItsSamplesValues(t *testing.T) {
	e := newEngine(t)
	_, fake := startFake(e, "bytes")
	fake.Sample(perf.Sample{PID: pid}, 4096)
	fake.Sample(perf.Sample{PID: pid}, 3)
	if got := read(e, "bytes").Summary().Weight; got != (view.Weight{Samples: 2, Value: 4099}) {
		t.Errorf("got %+v", got)
	}
}

func TestAKnownStackAllocatesNothing(t *testing.T) {
	e := newEngine(t)
	_, fake := startFake(e, "k")
	fake.Sample(perf.Sample{PID: pid}, 1)
	read(e, "k")
	raw, stack := &perf.Sample{PID: pid, TID: pid, Time: e.pipeline.Applied}, &resolve.Sample{}
	if n := testing.AllocsPerRun(200, func() {
		from, _ := e.pipeline.OriginOf(raw)
		fake.Sink.Add(from, stack, ingest.Weight{Samples: 1})
	}); n != 0 {
		t.Errorf("%v allocations a sample", n)
	}
	if got := read(e, "k").Summary().Samples; got != 202 {
		t.Errorf("%d samples were stored", got)
	}
}

// Samples are told apart by their values, which are serial numbers. No reset waits for the records before it.
func TestSubscribersGetEachSampleOnceAndReadersThoseSinceTheReset(t *testing.T) {
	for seed := range uint64(5) {
		random, e := rand.New(rand.NewPCG(seed, 0)), newEngine(t)
		subscriptions, got := []*Subscription{e.Subscribe(nil), e.Subscribe([]string{"k"})}, make([][]uint64, 2)
		other := e.Subscribe([]string{"other"})
		k, fake := startFake(e, "k")
		take := func(i int) {
			batches, _ := takeRound(e, subscriptions[i])
			for _, batch := range batches {
				for row := range batch.History.From(0) {
					got[i] = append(got[i], row.Value)
				}
			}
		}
		var want []uint64
		sinceReset := uint64(0)
		for range 120 {
			switch random.IntN(10) {
			case 0, 1:
				sinceReset = must(uint64(0), e.Reset([]*Counter{k}))
			case 2:
				take(random.IntN(2))
			case 3:
				if got := read(e, "k").Summary().Samples; got != sinceReset {
					t.Fatalf("seed %d: %d samples since the reset, want %d", seed, got, sinceReset)
				}
			case 4:
				NewLoop(e.Engine, false).Iterate()
			default:
				want, sinceReset = append(want, uint64(len(want)+1)), sinceReset+1
				fake.Sample(perf.Sample{PID: pid}, uint64(len(want)))
			}
		}
		for i := range subscriptions {
			if take(i); !slices.Equal(slices.Sorted(slices.Values(got[i])), want) {
				t.Errorf("seed %d: subscriber %d got %v of %d samples", seed, i, got[i], len(want))
			}
		}
		if batches, _ := takeRound(e, other); len(batches) > 0 || k.sink.Recording.Previous != nil {
			t.Errorf("seed %d: another counter's subscriber got %d batches, or an old recording is still held", seed, len(batches))
		}
	}
}

func TestFactsThatComeAfterAResetReachTheSubscriber(t *testing.T) {
	e := newEngine(t)
	rows := e.Subscribe(nil)
	k, fake := startFake(e, "k")
	fake.Write(func(at perf.Time) {
		e.pipeline.Processes.Comm(perf.Comm{PID: pid, TID: pid, Name: "early", Exec: true}, at)
	})
	fake.Sample(perf.Sample{PID: pid}, 1)
	read(e, "k")
	must(0, e.Reset([]*Counter{k}))
	fake.Write(func(at perf.Time) { e.pipeline.Processes.Comm(perf.Comm{PID: pid, TID: pid, Name: "late"}, at) })
	batches, _ := takeRound(e, rows)
	if processes := view.Of(&batches[0].Snapshot).Processes(); len(processes) != 1 || processes[0].Name != "late" {
		t.Errorf("the subscriber has %+v", processes)
	}
}

func TestACgroupLookupThatHangsHoldsUpOnlyItsOwnSamples(t *testing.T) {
	e, release := newEngine(t), make(chan struct{})
	e.pipeline.Cgroups.Membership = func(int32) (string, bool, error) {
		<-release
		return "/slow", true, nil
	}
	k, fake := startFake(e, "k")
	fake.Sample(perf.Sample{PID: pid, Cgroup: 7}, 1)
	fake.Sample(perf.Sample{PID: pid}, 1)
	time.Sleep(sampler.WriteLag)
	e.Drain()
	if got := view.Of(must(e.Snapshots(k.Name))[0].Samples).Summary().Samples; got != 1 {
		t.Errorf("%d samples are stored while one's cgroup is looked up", got)
	}
	close(release)
	if got := read(e, "k").Cgroup(func(path string) bool { return path == "/slow" }).Summary().Samples; got != 1 {
		t.Errorf("%d samples have the cgroup's path", got)
	}
}

func TestACgroupLookupThatNeverEndsCostsOnlyTheLabel(t *testing.T) {
	e := newEngine(t)
	e.pipeline.Cgroups.Membership = func(int32) (string, bool, error) {
		<-t.Context().Done()
		return "", false, nil
	}
	_, fake := startFake(e, "k")
	fake.Sample(perf.Sample{PID: pid, Cgroup: 7}, 1)
	if rows := read(e, "k").Cgroups(); len(rows) != 1 || rows[0].Path != cgroups.Unknown || rows[0].Samples != 1 {
		t.Errorf("got %+v", rows)
	}
}

func TestAPanicOfAReaderReleasesTheLock(t *testing.T) {
	e := newEngine(t)
	_, fake := startFake(e, "k")
	fake.Sample(perf.Sample{PID: pid}, 1)
	for name, wait := range map[string]func(){
		"await":    func() { e.await(time.Second, func() bool { panic("broken") }) },
		"Runtimes": func() { e.Runtimes(time.Second, func(*procs.Process) bool { panic("broken") }) },
	} {
		before := read(e, "k").Summary().Samples
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s did not panic", name)
				}
			}()
			wait()
		}()
		if fake.Sample(perf.Sample{PID: pid}, 1); read(e, "k").Summary().Samples != before+1 {
			t.Errorf("no sample is stored after the panic in %s", name)
		}
	}
}

func TestALogThatNobodyReadsHoldsNothingUp(t *testing.T) {
	unread, log := io.Pipe()
	e := Sync{New(Config{Log: slog.New(slog.NewTextHandler(log, nil))})}
	defer e.Close()
	e.DoAfterDrain(func() { panic("broken") }) // it would hang here
	if line := must(bufio.NewReader(unread).ReadString('\n')); !strings.Contains(line, "panic=broken") {
		t.Errorf("the log has %q", line)
	}
}

func TestCountersAreListedAndSettingsSetWhileTheLockIsHeld(t *testing.T) {
	e := newEngine(t)
	startFake(e, "b")
	stopped, _ := startFake(e, "a")
	removed, _ := startFake(e, "c")
	stopped.Halt()
	stopped.FinishStop()
	removed.Remove()
	e.Do(func() {
		e.SetSettings(must(e.Given().With([]string{"history=2h"})))
		if list := e.List(); len(list) != 2 || list[0].Name != "a" || list[0].Running || !list[1].Running || e.Settings().History != 2*time.Hour {
			t.Errorf("the counters are %+v, and the settings %+v", list, e.Settings())
		}
	})
}
