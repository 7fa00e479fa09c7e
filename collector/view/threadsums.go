package view

import (
	"math"
	"slices"
	"unsafe"

	"github.com/proffs/proffs/collector/internal/running"
	"github.com/proffs/proffs/collector/internal/store"
)

// threadSums is the rows that still have their thread, by task.
type threadSums struct {
	tasks  tally[store.TaskID]
	latest []store.Time // by task
	other  Weight
	from   int // its first row in the series
}

func (s threadSums) Bytes() int {
	return len(s.latest)*int(unsafe.Sizeof(Weight{})+unsafe.Sizeof(store.Time(0))) + cap(s.tasks.order)*int(unsafe.Sizeof(store.TaskID(0)))
}

func (s threadSums) plus(q *query) threadSums {
	added := q.Tasks.Len() - len(s.latest)
	s.tasks = tally[store.TaskID]{slices.Concat(s.tasks.weights, make([]Weight, added)), slices.Clip(s.tasks.order)}
	s.latest = slices.Concat(s.latest, slices.Repeat([]store.Time{math.MinInt64}, added))
	q.scanRuns(func(rows []store.Row, folded bool) {
		for i := range rows {
			if row := &rows[i]; folded || q.Tasks.At(row.Task).TID == store.NoTID {
				s.other.add(weightOf(row))
			} else {
				s.tasks.add(row.Task, weightOf(row))
				s.latest[row.Task] = max(s.latest[row.Task], row.Time)
			}
		}
	})
	return s
}

// threadSums cannot use sumOf, as folding takes a row from its thread. So the sum that is kept lacks the oldest rows, which
// will be folded next. Each query scans those, and the sum starts again when folding reaches it.
func (q *query) threadSums() threadSums {
	if !q.hasRunningSums() {
		return threadSums{}.plus(q)
	}
	selection, folded := q.selection(), q.Series.Rows-q.History.Len()
	sums, rows, found := running.Find[threadSums](q.Series.Sums, selection, q.Series.Rows)
	if !found || sums.from < folded {
		const oldestShare = 16
		rows = folded + min(folded, q.History.Len()/oldestShare)
		sums = threadSums{from: rows}
	}
	part := *q
	part.Snapshot = q.After(rows)
	sums = sums.plus(&part)
	running.Keep(q.Series.Sums, selection, q.Series.Rows, sums, q.SumBytes())
	if sums.from == folded && q.Totals.Len() == 0 {
		return sums
	}
	part.Snapshot = new(*q.Snapshot)
	part.History = q.History.Between(0, sums.from-folded)
	return sums.plus(&part)
}
