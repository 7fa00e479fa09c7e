package wait

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

const (
	pid         = 5_000_000 // beyond any real one
	millisecond = perf.Time(time.Millisecond)
)

// replay feeds a counter's waits made-up records of one process with the given number of threads.
type replay struct {
	*waits
	now perf.Time
}

func newReplay(t *testing.T, threads int32) *replay {
	sink := &ingest.Sink{Recording: ingest.NewRecording(), Depth: 8}
	sink.Pipeline = ingest.New(ingest.Config{Log: slog.New(slog.DiscardHandler), Recordings: func(func(*ingest.Recording) bool) {}})
	t.Cleanup(sink.Pipeline.Close)
	r := &replay{&waits{sink: sink}, sink.Recording.Since}
	r.reset()
	sink.Pipeline.Processes.Comm(perf.Comm{PID: pid, TID: pid, Exec: true}, r.now)
	for tid := range threads {
		sink.Pipeline.Processes.Fork(perf.Task{PID: pid, ParentPID: pid, TID: pid + 1 + tid}, r.now)
	}
	return r
}

func (r *replay) leave(tid int32, preempted bool) {
	raw := &perf.Sample{Time: r.now, PID: pid, TID: tid}
	from, _ := r.sink.Pipeline.OriginOf(raw)
	r.Sample(from, raw, &resolve.Sample{Time: r.now})
	r.Switch(perf.Switch{TID: tid, Out: true, Preempted: preempted}, 0, r.now)
}

func (r *replay) comeBack(tid int32) { r.Switch(perf.Switch{TID: tid}, 0, r.now) }

func viewOf(r *ingest.Recording) view.View { return view.Of(r.Samples.Snapshot(store.Moment{})) }

func TestEachThreadHasItsTimeOffTheCPUWithinASample(t *testing.T) {
	const threads = 5
	for seed := range uint64(20) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newReplay(t, threads)
		asleep, want := map[int32]bool{}, map[int32]perf.Time{}
		for range 2000 {
			step := perf.Time(random.Int64N(int64(3 * millisecond)))
			r.now += step
			for tid := range asleep {
				want[tid] += step
			}
			switch tid := pid + 1 + random.Int32N(threads); {
			case random.IntN(10) == 0:
				r.countOpen(r.now)
			case asleep[tid]:
				r.comeBack(tid)
				delete(asleep, tid)
			default:
				r.leave(tid, false)
				asleep[tid] = true
			}
		}
		r.until = r.now
		r.countOpen(r.now + 50*millisecond) // past the stop
		for tid, waited := range want {
			if got := perf.Time(viewOf(r.sink.Recording).Thread(tid).Summary().Value); got <= waited-millisecond || got >= waited+millisecond {
				t.Errorf("seed %d: thread %d has %d ns, want %d", seed, tid, got, waited)
			}
		}
		if len(r.open) > 0 {
			t.Errorf("seed %d: %d waits are kept after the stop", seed, len(r.open))
		}
	}
}

func TestAWaitIsCutAtAResetAndAtALoss(t *testing.T) {
	r := newReplay(t, 2)
	before := r.sink.Recording
	r.leave(pid+1, true)
	r.now += 30 * millisecond
	r.sink.Recording = &ingest.Recording{Samples: store.New(), Since: r.now, Previous: before}
	r.now += 70 * millisecond
	r.comeBack(pid + 2) // the last that is heard of this CPU
	r.now += 500 * millisecond
	r.Missed(0)
	r.countOpen(r.now)
	for want, recording := range map[uint64]*ingest.Recording{30: before, 70: r.sink.Recording} {
		runnable := viewOf(recording).Method(func(name string) bool { return name == "[runnable]" })
		if got := runnable.Summary().Samples; got != want {
			t.Errorf("%d runnable samples, want %d", got, want)
		}
	}
}

func TestManyShortWaitsAddUp(t *testing.T) {
	var r remainders
	total := uint64(0)
	for key := range uint64(1000) {
		total += r.samplesFor(key, millisecond/10)
	}
	if total < 98 || total > 102 {
		t.Errorf("a thousand tenths make %d samples", total)
	}
}
