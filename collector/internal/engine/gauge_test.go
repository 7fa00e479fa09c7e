package engine

import (
	"os"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/testdata/fakesampler"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// A gauge drops the blocks of a process that /proc lacks, so this one is real.
var holder = int32(os.Getpid())

// fakeHeap is a counter of the event heap, named k.
type fakeHeap struct {
	*Counter
	t    *testing.T
	e    Sync
	fake *fakesampler.Sampler
}

func startHeap(t *testing.T, e Sync, launcher int32) fakeHeap {
	fake := &fakesampler.Sampler{}
	return fakeHeap{start(e, "k", fake, sampler.Definition{Event: event.Event{Kind: event.Heap}, Launcher: launcher}), t, e, fake}
}

func (h fakeHeap) allocate(raw perf.Sample, id ingest.BlockID, bytes uint64) {
	h.fake.Write(func(at perf.Time) {
		raw.Time, raw.TID = at, raw.PID
		from, _ := h.e.pipeline.OriginOf(&raw)
		h.fake.Sink.Add(h.fake.Sink.Born(from, id), &resolve.Sample{Time: at}, ingest.Weight{Samples: 1, Value: bytes})
	})
}

func (h fakeHeap) free(pid int32, id ingest.BlockID) {
	h.fake.Write(func(at perf.Time) { h.fake.Sink.Freed(h.e.pipeline.Processes.Sampled(pid, at), id) })
}

func (h fakeHeap) exec(pid int32) {
	h.fake.Write(func(at perf.Time) {
		h.e.pipeline.Processes.Comm(perf.Comm{PID: pid, TID: pid, Name: "next", Exec: true}, at)
	})
}

func (h fakeHeap) wantHeld(when string, want uint64) {
	h.t.Helper()
	if got := read(h.e, "k").Summary().Value; got != want {
		h.t.Errorf("%s: %d bytes are held, want %d", when, got, want)
	}
}

func TestABlockMayBeFreedBeforeItsSampleIsStored(t *testing.T) {
	e, release := newEngine(t), make(chan struct{})
	e.pipeline.Cgroups.Membership = func(int32) (string, bool, error) {
		<-release
		return "/slow", true, nil
	}
	h, slow := startHeap(t, e, 0), perf.Sample{PID: holder, Cgroup: 7}
	h.allocate(slow, 1, 1)
	h.allocate(slow, 2, 10)
	h.allocate(slow, 3, 100)
	h.free(holder, 1)
	h.free(holder, 2)
	h.allocate(perf.Sample{PID: holder}, 2, 1000)
	e.DoAfterDrain(func() { close(release) })
	h.wantHeld("once the labels have come", 1100)
}

func TestBlocksGoWithTheirProcessUnlessItWasLaunched(t *testing.T) {
	for launcher, want := range []uint64{10, 11} {
		h := startHeap(t, newEngine(t), int32(launcher))
		h.allocate(perf.Sample{PID: holder}, 1, 1)
		h.exec(holder)
		h.allocate(perf.Sample{PID: holder}, 2, 10)
		h.wantHeld("after an exec", want)
	}
}

func TestAStoppedGaugeHoldsStillUntilItStartsAfresh(t *testing.T) {
	e, halted := newEngine(t), make(chan struct{})
	h := startHeap(t, e, 0)
	h.SetDeadline(time.Time{}, func() { close(halted) })
	h.allocate(perf.Sample{PID: holder}, 1, 5)
	h.fake.Write(func(perf.Time) { h.fake.Sink.GiveUp("too many frees") })
	h.wantHeld("when the sampler has given up", 5)
	<-halted
	h.FinishStop()
	h.exec(holder)
	h.wantHeld("when the process has gone", 5)
	if s := must(e.Snapshots("k"))[0]; s.Running || s.StopReason != "too many frees" {
		t.Errorf("running: %v, as %q", s.Running, s.StopReason)
	}
	h.Start()
	h.wantHeld("after a start", 0)
}

func TestEachRoundOfASubscriberHasWhatIsHeld(t *testing.T) {
	e := newEngine(t)
	rows := e.Subscribe(nil)
	h := startHeap(t, e, 0)
	const bytes = 1 << 30
	for id, want := range []uint64{bytes, 2 * bytes, bytes} {
		if id < 2 {
			h.allocate(perf.Sample{PID: holder}, ingest.BlockID(id), bytes)
		} else {
			h.free(holder, 0)
		}
		batches, _ := takeRound(e, rows)
		got := view.Of(&batches[0].Snapshot)
		batches[0].Tables = merge.Mean(&batches[0].Snapshot)
		if value := got.Summary().Value; value < want-want/1000 || value > want+want/1000 {
			t.Errorf("round %d has %d bytes, want %d", id, value, want)
		}
	}
}
