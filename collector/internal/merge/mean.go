package merge

import (
	"math"
	"time"

	"github.com/proffs/proffs/collector/internal/store"
)

// Mean turns a gauge's readings over some runs into what it held on average: one row for each task and stack, at the start
// of the snapshot. See store.Gauge.AddReadings.
func Mean(readings *store.Snapshot) store.Tables {
	var seconds float64
	for _, run := range readings.Runs {
		seconds += time.Duration(run.To - run.From).Seconds()
	}
	if seconds == 0 {
		return store.Tables{}
	}
	m := New()
	source := m.From(&readings.Tables)
	for row := range readings.History.From(0) {
		m.Add(source.Row(row, readings.Since))
	}
	var (
		means         store.History
		sum, assigned float64 // of the samples; fractions carry over, so that the many stacks that were seldom held add up
	)
	for row := range m.Tables.History.From(0) {
		sum += float64(row.Count()) / seconds
		count, value := max(math.Round(sum), 1)-assigned, math.Round(float64(row.Value)/seconds)
		if assigned += count; count+value > 0 {
			means.Append(store.NewRow(row.Time, row.Task, row.Stack, store.NoCPU, uint64(count), uint64(value), row.Truncated()))
		}
	}
	m.Tables.History = means
	return m.Tables
}
