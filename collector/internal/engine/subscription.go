package engine

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/jit"
)

// The batches that wait for a subscriber each hold a store's old tables. So each counter may add only its first, once there are
// maxEvicted or they have the setting memory divided by evictedDivisor.
const maxEvicted, evictedDivisor = 8, 16

// Subscription hands each row of the chosen counters to a reader, once. It costs a sample nothing on its way to the
// store, since it follows the store's own history by position. The engine never waits for the reader.
//
// The reader works in rounds: Ended, then Sync.Samples if any have, then Mark and Take.
type Subscription struct {
	engine *Engine
	names  []string // of the counters; none means all
	urgent chan struct{}

	cursors []*cursor
	evicted []Batch // rows that left a store before their round
	dropped uint64  // samples that there was no room for in evicted
}

// cursor follows one recording. It outlives a reset or a delete, until its last rows have been taken.
type cursor struct {
	counter      *Counter
	recording    *ingest.Recording
	tail         *store.Tail
	from, marked perf.Time // the period of the next batch
	last         bool      // Ended has seen it, so the next Take is its last
}

// Batch is some rows of one counter. Those of a gauge are its readings: see store.Gauge.AddReadings.
type Batch struct {
	store.Snapshot
	Counter  string
	Event    event.Event
	Runtimes map[store.ProcessKey]*jit.Process // of the processes that have one
}

// Subscribe follows the counters of the given names, or all, that are added from now on.
func (e *Engine) Subscribe(names []string) *Subscription {
	s := &Subscription{engine: e, names: names, urgent: make(chan struct{}, 1)}
	e.Do(func() { e.subscriptions = append(e.subscriptions, s) })
	return s
}

// Urgent receives when the next round should not wait for its time, since memory is held until then.
func (s *Subscription) Urgent() <-chan struct{} { return s.urgent }

func (s *Subscription) hurry() {
	select {
	case s.urgent <- struct{}{}:
	default:
	}
}

// follow reports whether the subscription is for this counter.
func (s *Subscription) follow(k *Counter, r *ingest.Recording) bool {
	if len(s.names) > 0 && !slices.Contains(s.names, k.Name) {
		return false
	}
	s.cursors = append(s.cursors, &cursor{counter: k, recording: r, tail: r.Samples.Tail(), from: r.Since})
	return true
}

// mark ends the period of the next batch at the present.
func (c *cursor) mark() {
	p := c.counter.engine.pipeline
	c.marked = p.Applied
	c.recording.TakeReading(c.marked, p.Clock.Offset())
}

// hasEnded reports whether the counter has been reset or removed since.
func (c *cursor) hasEnded() bool {
	k := c.counter
	return k.engine.counters[k.Name] != k || k.sink.Recording != c.recording
}

// protect wraps a trim of a recording so that it keeps the unread rows. If memory is too short for that, they are set
// aside for the reader.
func (s *Subscription) protect(r *ingest.Recording, trim func(before perf.Time)) func(before perf.Time) {
	if slices.ContainsFunc(s.cursors, (*cursor).hasEnded) {
		s.hurry() // nothing trims that store any more
	}
	i := slices.IndexFunc(s.cursors, func(c *cursor) bool { return c.recording == r })
	if i < 0 {
		return trim
	}
	c := s.cursors[i]
	return func(before perf.Time) {
		budget := r.SamplesBudget(c.counter.budget)
		rows := c.tail.Guard(budget, func(oldestUnread perf.Time) { trim(min(before, oldestUnread)) })
		if rows == nil {
			if c.tail.AtRisk(budget) {
				s.hurry()
			}
			return
		}
		c.marked = s.engine.pipeline.Applied
		if batch := c.batch(rows); s.canEvict(batch.Counter) {
			s.evicted = append(s.evicted, batch)
		} else {
			s.dropped += rows.History.Samples()
		}
		s.hurry()
	}
}

func (s *Subscription) canEvict(counter string) bool {
	bytes, isFirst := 0, true
	for i := range s.evicted {
		bytes, isFirst = bytes+s.evicted[i].Bytes(), isFirst && s.evicted[i].Counter != counter
	}
	return isFirst || len(s.evicted) < maxEvicted && bytes < int(s.engine.Settings().Memory/evictedDivisor)
}

// TakeEvicted returns the rows that have been set aside, and the number of samples that were dropped instead.
func (s *Subscription) TakeEvicted() (batches []Batch, dropped uint64) {
	s.engine.Do(func() { batches, dropped, s.evicted, s.dropped = s.evicted, s.dropped, nil, 0 })
	return batches, dropped
}

// Ended drains, and reports whether any recording has ended. The next Take is the last for those.
func (s *Subscription) Ended() (some bool) {
	s.engine.Do(func() {
		s.engine.drain()
		for _, c := range s.cursors {
			c.last = c.hasEnded()
			some = some || c.last
		}
	})
	return some
}

// Mark ends the round at the rows so far, and reports whether it has any.
func (s *Subscription) Mark() (hasRows bool) {
	s.engine.Do(func() {
		for _, c := range s.cursors {
			c.mark()
			hasRows = c.tail.Mark() || hasRows
		}
	})
	return hasRows
}

// Take returns the marked rows, under their present names, after those of TakeEvicted.
func (s *Subscription) Take() (batches []Batch, dropped uint64) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	batches, dropped, s.evicted, s.dropped = s.evicted, s.dropped, nil, 0
	for _, c := range s.cursors {
		if rows := c.tail.Take(); rows != nil {
			batches = append(batches, c.batch(rows))
		}
		c.from = max(c.from, c.marked)
	}
	s.dropEnded()
	return batches, dropped
}

func (s *Subscription) dropEnded() {
	s.cursors = slices.DeleteFunc(s.cursors, func(c *cursor) bool { return c.last })
	s.engine.unlinkUnread()
}

// unlinkUnread lets go of the earlier recordings that no subscription reads any more.
func (e *Engine) unlinkUnread() {
	read := slices.Collect(e.recordings)
	for _, r := range read {
		if !slices.Contains(read, r.Previous) {
			r.Previous = nil
		}
	}
}

func (c *cursor) batch(rows *store.Tables) Batch {
	runtimes := map[store.ProcessKey]*jit.Process{}
	for p := range c.counter.engine.pipeline.Processes.All() {
		if runtime := p.Code.JIT(); runtime != nil {
			runtimes[p.Key] = runtime
		}
	}
	return Batch{store.Snapshot{Moment: c.advance(), Tables: *rows}, c.counter.Name, c.counter.def.Event, runtimes}
}

// advance ends the period of a batch. It dates that by the time of day as it is now, which may have jumped since.
func (c *cursor) advance() store.Moment {
	e, period := c.counter.engine, store.Period{From: c.from, To: max(c.from, c.marked)}
	c.from = period.To
	return store.Moment{
		Since: period.From, End: period.To, WallOffset: e.pipeline.Clock.Offset(), Inline: e.Settings().Inline == option.On,
		Runs: c.recording.Runs(period),
	}
}
