package ingest

import (
	"cmp"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/store"
)

// Recording is what a counter has gathered between two resets.
type Recording struct {
	Samples    *store.Store
	Since      Time
	StoppedAt  Time   // 0 while samples are being taken for it
	WallOffset int64  // the WallClock's offset at StoppedAt
	Taken      uint64 // samples, with those that image= dropped
	Stored     bool   // one has been kept
	Renames    Renames
	// Previous is the recording before the reset, for as long as a subscription still reads that.
	Previous *Recording

	ownHeaps map[store.ProcessKey]OwnHeap
	gauge    *gauge         // set if samples stay only while their blocks live; Samples then has its readings
	runs     []store.Period // the last has no end while it lasts
}

// Renames bounds the stored samples that late names have changed. The zero value is none.
type Renames struct {
	key             store.Key // the least that was renamed
	since           Time      // of the earliest replacement
	hasKey, hasTime bool
}

// Join returns the bounds of both.
func (r Renames) Join(other Renames) Renames {
	if other.hasKey && (!r.hasKey || other.key < r.key) {
		r.key, r.hasKey = other.key, true
	}
	if other.hasTime && (!r.hasTime || other.since < r.since) {
		r.since, r.hasTime = other.since, true
	}
	return r
}

// Reach reports whether they may have changed some samples, given the largest key and the latest time of those.
func (r Renames) Reach(largest store.Key, latest Time) bool {
	return r.hasKey && r.key <= largest || r.hasTime && r.since <= latest
}

// Rename is that of the store.
func (r *Recording) Rename(key store.Key, l store.Location) {
	if r.gauge != nil {
		r.gauge.Rename(key, l)
	}
	if r.Samples.Rename(key, l) {
		r.Renames = r.Renames.Join(Renames{key: key, hasKey: true})
	}
}

// Replace is that of the store.
func (r *Recording) Replace(since Time, by map[store.Key][]store.Span) {
	if r.gauge != nil { // a reading's time is not that of its samples
		r.gauge.Replace(since, by)
	} else if r.Samples.Replace(since, by) {
		r.Renames = r.Renames.Join(Renames{since: since, hasTime: true})
	}
}

// maxRuns bounds the periods that are remembered. The oldest are joined, and keep their length.
const maxRuns = 4096

// BeginRun notes that the counter runs from a time on.
func (r *Recording) BeginRun(at Time) {
	if len(r.runs) == maxRuns {
		r.runs[1] = store.Period{From: r.runs[0].From, To: r.runs[0].To + r.runs[1].To - r.runs[1].From}
		r.runs = slices.Delete(r.runs, 0, 1)
	}
	r.runs = append(r.runs, store.Period{From: at})
}

// EndRun ends the present run, if there is one.
func (r *Recording) EndRun(at Time) {
	if n := len(r.runs); n > 0 && r.runs[n-1].To == 0 {
		r.runs[n-1].To = max(at, r.runs[n-1].From)
	}
}

// Ran reports whether the counter has run since the recording began.
func (r *Recording) Ran() bool { return len(r.runs) > 0 }

// Runs returns when the counter ran within a period. It is never nil.
func (r *Recording) Runs(within store.Period) []store.Period {
	runs := []store.Period{}
	for _, run := range r.runs {
		run.To = cmp.Or(run.To, within.To)
		if run = run.Overlap(within); run != (store.Period{}) {
			runs = append(runs, run)
		}
	}
	return runs
}

// NewRecording returns an empty one that begins now, and is stopped.
func NewRecording() *Recording {
	now := perf.Now()
	return &Recording{
		Samples: store.New(), Since: now, StoppedAt: now, WallOffset: time.Now().UnixNano() - int64(now), ownHeaps: map[store.ProcessKey]OwnHeap{},
	}
}

// At returns the recording for a sample taken at the given time, or nil. Samples from just before a reset are read
// after it.
func (r *Recording) At(t Time) *Recording {
	for r != nil && t < r.Since {
		r = r.Previous
	}
	return r
}
