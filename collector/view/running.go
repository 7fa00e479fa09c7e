package view

import (
	"github.com/proffs/proffs/collector/internal/running"
	"github.com/proffs/proffs/collector/internal/store"
)

// sum is something that adds up over rows, and that folding a row into the totals does not change. Its zero value is
// that of no rows.
type sum[S any] interface {
	running.Sum
	plus(*query) S // leaves its receiver as it is
}

// sumOf returns a sum of the query's rows, which others may share. If it can, it goes on from an earlier snapshot's.
func sumOf[S sum[S]](q *query) (sum S) {
	if !q.hasRunningSums() {
		return sum.plus(q)
	}
	selection, rest := q.selection(), q
	if earlier, rows, found := running.Find[S](q.Series.Sums, selection, q.Series.Rows); found {
		if later := q.After(rows); later != nil {
			sum, rest = earlier, new(*q)
			rest.Snapshot, rest.sparse = later, later.History.Len() < later.Stacks.Len()/sparseRatio
		}
	}
	sum = sum.plus(rest)
	running.Keep(q.Series.Sums, selection, q.Series.Rows, sum, q.SumBytes())
	return sum
}

// hasRunningSums reports whether the samples are live, and selected only by what folding keeps of their tasks.
func (q *query) hasRunningSums() bool {
	return q.Series.Sums != nil && !q.needsHistory() && q.stackVerdicts == nil
}

func (q *query) selection() running.Selection {
	selection := running.Selection{TaskCount: q.Tasks.Len(), Inline: q.Inline, HideKernel: len(q.viewers) > 0}
	if q.selectsTasks() {
		selection.Tasks = make([]byte, q.Tasks.Len())
		for id := range selection.Tasks {
			selection.Tasks[id] = byte(q.taskVerdict(store.TaskID(id)))
		}
	}
	return selection
}
