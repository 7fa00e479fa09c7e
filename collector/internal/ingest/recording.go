package ingest

import (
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
	Ran        bool   // the counter has run since
	Taken      uint64 // samples, with those that image= dropped
	Stored     bool   // one has been kept
	// Previous is the recording before the reset, for as long as the export still reads that.
	Previous *Recording
}

// NewRecording returns an empty one that begins now, and is stopped.
func NewRecording() *Recording {
	now := perf.Now()
	return &Recording{Samples: store.New(), Since: now, StoppedAt: now, WallOffset: time.Now().UnixNano() - int64(now)}
}

// At returns the recording for a sample taken at the given time, or nil. Samples from just before a reset are read
// after it.
func (r *Recording) At(t Time) *Recording {
	for r != nil && t < r.Since {
		r = r.Previous
	}
	return r
}
