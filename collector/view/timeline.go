package view

import (
	"maps"
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// emptySeconds is how far back from its end a timeline lists the seconds that have no samples.
const emptySeconds = 24 * 60 * 60

// Timeline returns the Other row, if any, and then a row for each second of the view's history, in order.
// Empty seconds are listed too, for at most the last day of the view's time range.
func (v View) Timeline() []SecondRow {
	q := v.query()
	other, seconds := SecondRow{Other: true}, make(map[int64]*Weight)
	var (
		current timeRange // rows are nearly in order, so most fall in the second of the row before
		weight  *Weight
	)
	q.scan(func(row *store.Row, folded bool) {
		if folded {
			other.add(weightOf(row))
			return
		}
		if row.Time < current.from || row.Time >= current.to {
			second := v.wallTime(row.Time).Unix()
			current = timeRange{v.startOfSecond(second), v.startOfSecond(second + 1)}
			if weight = seconds[second]; weight == nil {
				weight = new(Weight)
				seconds[second] = weight
			}
		}
		weight.add(weightOf(row))
	})
	if from, to := max(q.when.from, q.historyFrom()), min(q.when.to, q.End); from < to {
		last, empty := v.wallTime(to-1).Unix(), new(Weight)
		for second := max(v.wallTime(from).Unix(), last-emptySeconds+1); second <= last; second++ {
			if seconds[second] == nil {
				seconds[second] = empty
			}
		}
	}
	rows := withOther(nil, other, other.Weight)
	for _, second := range slices.Sorted(maps.Keys(seconds)) {
		rows = append(rows, SecondRow{Weight: *seconds[second], UnixSecond: second})
	}
	return rows
}
