package engine

import (
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/internal/store"
)

// Follower is a subscription to all counters for a reader that keeps their rows. It also hears of the time that passes with
// no rows, and of names that come after a row was handed out. An engine has at most one.
type Follower struct {
	rows  *Subscription
	stats map[*Counter]sampler.Stats // as of the last round
}

// Round is what a counter has done since the last.
type Round struct {
	store.Snapshot
	Counter string
	Event   event.Event
	State   *Snapshot // without samples; nil if the rows were set aside early, as memory was short

	Count, Lost uint64
	Renames     ingest.Renames // of the rows of earlier rounds
	LargestKey  store.Key
	Rows        Rows
	Last        bool // of its recording, whose rows can be taken again only until the next round
}

// Rows is a place in a recording's history. The zero value is none.
type Rows struct {
	tail     *store.Tail
	From, To int
}

// RowsOf returns the place of a tail's rows between two positions.
func RowsOf(tail *store.Tail, from, to int) Rows { return Rows{tail, from, to} }

// SameRecording reports whether both are in one recording.
func (r Rows) SameRecording(other Rows) bool { return r.tail != nil && r.tail == other.tail }

// Retake returns the rows under their present names, or nil if some have left the history. It needs the engine's lock.
func (r Rows) Retake() *store.Tables {
	if r.tail == nil {
		return nil
	}
	return r.tail.Retake(r.From, r.To)
}

// Follow follows the counters that are added from now on.
func (e *Engine) Follow() *Follower {
	return &Follower{rows: e.Subscribe(nil), stats: map[*Counter]sampler.Stats{}}
}

// Urgent is that of a Subscription.
func (f *Follower) Urgent() <-chan struct{} { return f.rows.Urgent() }

// Take returns the rounds, oldest first, and the number of samples that left a store before they could be taken.
func (f *Follower) Take() (rounds []Round, dropped uint64) {
	s, e := f.rows, f.rows.engine
	if s.Ended() {
		Sync{e}.Samples(ReadTimeout)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, b := range s.evicted {
		rounds = append(rounds, Round{Snapshot: b.Snapshot, Counter: b.Counter, Event: b.Event})
	}
	dropped, s.evicted, s.dropped = s.dropped, nil, 0
	stats := map[*Counter]sampler.Stats{}
	for _, c := range s.cursors {
		k, r := c.counter, c.recording
		c.mark()
		round := Round{
			Counter: k.Name, Event: k.def.Event, State: &Snapshot{Name: k.Name, Definition: k.def, Capture: k.capture},
			Renames: r.Renames, LargestKey: r.Samples.LargestKey(), Last: c.last,
		}
		r.Renames, round.Moment = ingest.Renames{}, c.advance()
		from := c.tail.Position()
		if c.tail.Mark() {
			round.Tables = *c.tail.Take()
		}
		round.Rows = RowsOf(c.tail, from, c.tail.Position())
		if _, counted := stats[k]; !counted {
			stats[k] = f.stats[k]
			if total, err := k.lifetimeStats(); err == nil { // otherwise a later round has it
				more := total.Minus(stats[k])
				stats[k], round.Count, round.Lost = total, more.Count, more.Lost
			}
		}
		rounds = append(rounds, round)
	}
	f.stats = stats
	s.dropEnded()
	return rounds, dropped
}
