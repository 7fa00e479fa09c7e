package view

import (
	"math"
	"time"

	"github.com/proffs/proffs/collector/internal/store"
)

// Period is a stretch of time that excludes its end.
type Period struct{ From, To time.Time }

// timeRange returns what the view's time filters have in common.
func (v View) timeRange() timeRange {
	when := timeRange{math.MinInt64, math.MaxInt64}
	for _, p := range v.timeRanges {
		when = timeRange{max(when.from, p.from), min(when.to, p.to)}
	}
	return when
}

// Runs returns the periods in which the counter ran, cut to the view's time filters. At other times it knows nothing, which
// is not idleness. Periods overlap only where the time of day was set back, and then both count.
func (v View) Runs() []Period {
	data, when := v.data(), v.timeRange()
	runs := data.Runs
	if runs == nil {
		runs = []store.Period{{From: data.Since, To: data.End}}
	}
	var periods []Period
	for _, run := range (store.Period{From: when.from, To: when.to}).Clip(runs) {
		periods = append(periods, Period{v.wallTime(run.From), v.wallTime(run.To)})
	}
	return periods
}

// Resolution returns how well the times of the samples within a period are known: to the second, or in the older past only
// to the minute or the hour. Such samples count at the start of their step.
func (v View) Resolution(p Period) time.Duration {
	step := time.Second
	for _, coarse := range v.data().Coarse {
		if v.wallTime(coarse.From).Before(p.To) && v.wallTime(coarse.To).After(p.From) {
			step = max(step, coarse.Step)
		}
	}
	return step
}
