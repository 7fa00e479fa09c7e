package ingest

import (
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
)

// WallClock relates the clock of samples to the time of day.
type WallClock struct {
	Now  func() time.Time
	last int64
}

// Offset returns Unix nanoseconds less monotonic ones. It moves only when the time of day jumps, so that a sample
// stays in its second from one read to the next.
func (w *WallClock) Offset() int64 {
	const jump = int64(100 * time.Millisecond)
	before := int64(perf.Now())
	wall := w.Now().UnixNano()
	after := int64(perf.Now())
	if w.last < wall-after-jump || w.last > wall-before+jump {
		w.last = wall - after
	}
	return w.last
}
