// Package series is the arithmetic of rates: when a counter ran, steps of time, spikes, and whether two rates differ.
// Time in which the counter did not run is in no step, so it never counts as idleness.
package series

import (
	"slices"
	"time"

	"github.com/proffs/proffs/collector/view"
)

// Runs is the periods in which a counter ran, by their starts. Where they overlap, both count.
type Runs []view.Period

// Within cuts the runs to a period. The zero time leaves that end open.
func (runs Runs) Within(p view.Period) Runs {
	var cut Runs
	for _, run := range runs {
		if run = Overlap(run, p); run.From.Before(run.To) {
			cut = append(cut, run)
		}
	}
	return cut
}

// Overlap cuts a closed period to bounds, whose ends may be open.
func Overlap(p, bounds view.Period) view.Period {
	if bounds.From.After(p.From) {
		p.From = bounds.From
	}
	if !bounds.To.IsZero() && bounds.To.Before(p.To) {
		p.To = bounds.To
	}
	return p
}

// Seconds returns how long the counter ran.
func (runs Runs) Seconds() (seconds float64) {
	for _, run := range runs {
		seconds += run.To.Sub(run.From).Seconds()
	}
	return seconds
}

// Span returns the period from the first start to the last end.
func (runs Runs) Span() view.Period {
	if len(runs) == 0 {
		return view.Period{}
	}
	return view.Period{From: runs[0].From, To: slices.MaxFunc(runs, func(a, b view.Period) int { return a.To.Compare(b.To) }).To}
}

// Gaps returns the periods of a second or more between the runs.
func (runs Runs) Gaps() (gaps []view.Period) {
	var end time.Time
	for i, run := range runs {
		if i > 0 && run.From.Sub(end) >= time.Second {
			gaps = append(gaps, view.Period{From: end, To: run.From})
		}
		if run.To.After(end) {
			end = run.To
		}
	}
	return gaps
}
