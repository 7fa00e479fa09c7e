package wait

import (
	"math"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/resolve"
)

const never = perf.Time(math.MaxInt64)

// waits is the waits in progress of one counter, and the rings.SwitchHandler that keeps them. The engine's lock guards it.
type waits struct {
	sink  *ingest.Sink
	open  map[int32]*wait // by thread
	until perf.Time       // the counter's stop, past which nothing is counted
	remainders

	lastSwitch map[int32]perf.Time // by CPU
	lost       bool                // records are missing since the latest search began
	search     *search             // the one under way
	// unconfirmed holds the waits of threads found asleep that may have ended among lost records. If a search finds such
	// a thread with no more switches than before, its wait has gone on.
	unconfirmed map[int32]*wait
	// waiters is the live processes that have waited. Inherited events cover some that /proc does not show to be
	// members: orphans, and the children of a launched command.
	waiters map[*procs.Process]bool
}

// wait is one thread's time off the CPU.
type wait struct {
	from      ingest.Origin // its time is how far the wait has been counted
	preempted bool
	stack     *resolve.Stack // nil until it has been unwound; its first site is for the state
	end       perf.Time      // 0 while it lasts
	switches  uint64         // of a thread found asleep, how often it had left a CPU; otherwise 0
}

// reset begins a run.
func (ws *waits) reset() {
	*ws = waits{
		sink: ws.sink, open: map[int32]*wait{}, until: never,
		lastSwitch: map[int32]perf.Time{}, unconfirmed: map[int32]*wait{}, waiters: map[*procs.Process]bool{},
	}
}

// Sample begins a wait.
func (ws *waits) Sample(from ingest.Origin, raw *perf.Sample, stack *resolve.Sample) {
	if raw.PID > 0 && raw.TID > 0 { // otherwise the thread is outside our namespace, or is exiting
		ws.begin(&wait{from: from}, stack)
	}
}

func (ws *waits) begin(w *wait, sample *resolve.Sample) {
	ws.open[w.from.TID], ws.waiters[w.from.Process] = w, true
	ws.sink.Unwind(w.from, sample, func(stack *resolve.Stack) {
		w.stack = &resolve.Stack{Sites: slices.Concat([]*resolve.Site{nil}, stack.Sites), Truncated: stack.Truncated}
		if w.end != 0 {
			ws.count(w, w.end)
		}
	})
}

// Switch notes why a thread has left its CPU, or ends its wait.
func (ws *waits) Switch(change perf.Switch, cpu int32, at perf.Time) {
	ws.lastSwitch[cpu] = at
	if ws.search != nil {
		ws.search.ran[change.TID] = true
	}
	delete(ws.unconfirmed, change.TID)
	switch w := ws.open[change.TID]; {
	case w == nil:
	case change.Out:
		w.preempted = change.Preempted
	default:
		ws.finish(w, at)
	}
}

// Missed ends all waits where the CPU's records stop, since any thread may have come back to it unseen.
func (ws *waits) Missed(cpu int32) {
	for tid, w := range ws.open {
		if w.switches != 0 {
			delete(ws.open, tid)
			ws.unconfirmed[tid] = w
		} else {
			ws.finish(w, max(ws.lastSwitch[cpu], w.from.Time))
		}
	}
	ws.lost = true
}

func (ws *waits) finish(w *wait, at perf.Time) {
	delete(ws.open, w.from.TID)
	w.end = at
	ws.count(w, at)
}

// countOpen counts the waits in progress up to a time. Once that has passed the counter's stop, it finishes them.
func (ws *waits) countOpen(until perf.Time) {
	stopped := until >= ws.until
	for tid, w := range ws.open {
		switch p := w.from.Process; {
		case p.HasThread(tid) && stopped:
			ws.finish(w, ws.until)
		case p.HasThread(tid):
			ws.count(w, until)
		case stopped || ws.sink.Pipeline.Processes.Tracked(p) || p.End != 0:
			delete(ws.open, tid) // a thread's last switch away has no switch back
		}
	}
	if stopped {
		clear(ws.unconfirmed)
		clear(ws.waiters)
	}
}

func (ws *waits) count(w *wait, until perf.Time) {
	if w.stack == nil {
		return
	}
	pipeline := ws.sink.Pipeline
	w.stack.Sites[0] = pipeline.Resolver.KernelSite(state(w.preempted, w.stack.Sites[1:]))
	key := uint64(w.from.TID)
	for _, site := range w.stack.Sites {
		key = store.Mix(key, site.Key())
	}
	const second = perf.Time(time.Second)
	offset := perf.Time(pipeline.Clock.Offset())
	// A row has one time, so a long wait is cut at each second of the timeline and at a reset. Each piece is dated by
	// its middle.
	for until = min(until, ws.until); w.from.Time < until; {
		next := min(until, w.from.Time+second-(w.from.Time+offset)%second)
		if reset := ws.sink.Recording.Since; w.from.Time < reset {
			next = min(next, reset)
		}
		if samples := ws.samplesFor(key, next-w.from.Time); samples > 0 {
			piece := w.from
			piece.Time += (next - w.from.Time) / 2
			ws.sink.Store(piece, w.stack, ingest.Weight{Samples: samples, Value: samples * uint64(perSample)})
		}
		w.from.Time = next
	}
}
