package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/docker/go-units"

	"github.com/proffs/proffs/collector/view"
)

const heapEvent = "heap"

// inBytes reports whether the counter is of memory. Its samples then weigh anything from a period to a huge block.
func (s selection) inBytes() bool { return s.Profile.Unit == "bytes" }

// isGauge reports whether the samples are of what is held, not of what has happened.
func (s selection) isGauge() bool { return s.Profile.Event == heapEvent }

// hasReadings reports whether the samples are a gauge's readings: what was held, times for how long. Their rate is bytes.
// A timeless read of the past gets their mean instead.
func (s selection) hasReadings() bool { return s.isGauge() && s.Profile.Past && !s.timeless }

// during returns the weight to show for a stretch of time, which for readings is their mean.
func (q *query) during(w view.Weight, seconds float64) view.Weight {
	if !q.hasReadings() {
		return w
	}
	return view.Weight{Samples: uint64(math.Round(perSecond(w.Samples, seconds))), Value: uint64(math.Round(perSecond(w.Value, seconds)))}
}

// memoryNotes says what a view's samples mean, where the columns do not, or could mislead.
func (q *query) memoryNotes() []string {
	size := units.BytesSize(float64(q.summary.Value))
	switch {
	case q.summary.Samples == 0:
		return nil
	case slices.Contains([]string{"page-faults", "minor-faults"}, q.Profile.Event):
		return []string{"faults show who first touched a page, not who holds memory, as allocators hand freed pages on; for a leak, count the event heap"}
	case !q.inBytes():
		return nil
	case !q.isGauge():
		return []string{fmt.Sprintf("about %s allocated, freed or not; shares are of bytes", size)}
	case q.hasReadings():
		return []string{"each step has the mean of what was held in it"}
	case q.Profile.Past:
		return []string{fmt.Sprintf("about %s held, as the mean over this time; shares are of bytes", size)}
	case !q.timeless:
		return []string{fmt.Sprintf("about %s held, by when it was allocated; past/ has how much was held at each time", size)}
	}
	return []string{fmt.Sprintf("about %s held; shares are of bytes", size)}
}

// whyNoBytes explains a counter of memory that has no samples.
func (q *query) whyNoBytes() string {
	const smaller = "; amounts well under the period can go unsampled, so try a smaller one, as in period=4K"
	switch {
	case q.isGauge() && q.Profile.Running:
		return "no samples: no live process holds a block that was sampled, and past/ has what was held earlier" + smaller
	case q.isGauge():
		return "no samples: no block that was sampled was still held" + smaller
	}
	return "no samples: no allocation has been sampled" + smaller
}
