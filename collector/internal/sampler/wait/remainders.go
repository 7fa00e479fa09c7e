package wait

import (
	"time"

	"github.com/proffs/proffs/collector/internal/perf"
)

const (
	perSample     = perf.Time(time.Millisecond)
	maxRemainders = 1 << 16
	// phaseStep is the golden section of perSample, whose multiples spread most evenly over it.
	phaseStep = perf.Time(618_033)
)

// remainders turns lengths of time into whole samples, with no bias. The zero value is ready.
type remainders struct {
	// byKey holds, by a hash of thread and stack, the time that has not yet made a whole sample. Each starts at another
	// phase rather than at zero, so that a thousand threads that each wait for a tenth of a sample make a hundred.
	byKey map[uint64]perf.Time
	phase perf.Time
}

func (r *remainders) samplesFor(key uint64, waited perf.Time) uint64 {
	carried, seen := r.byKey[key]
	if !seen {
		if r.byKey == nil || len(r.byKey) >= maxRemainders {
			r.byKey = map[uint64]perf.Time{}
		}
		r.phase = (r.phase + phaseStep) % perSample
		carried = r.phase
	}
	r.byKey[key] = (carried + waited) % perSample
	return uint64((carried + waited) / perSample)
}
