package view

import (
	"math"
	"sort"

	"github.com/proffs/proffs/collector/internal/store"
)

// StepRow is the samples that have one name in one step of time.
type StepRow struct {
	Weight
	Step int // a position in the starts that were asked for
	Name string
}

// Steps returns the weight of each step of time. A step lasts from its start, a Unix second, up to the next, and the
// first and last have no outer bound. starts must rise. Folded samples have no time, and are left out.
func (v View) Steps(starts []int64) []Weight {
	weights := make([]Weight, len(starts))
	v.query().scanSteps(starts, func(row *store.Row, step int) { weights[step].add(weightOf(row)) })
	return weights
}

// ProgramSteps is Steps, with a row for each process name in each step.
func (v View) ProgramSteps(starts []int64) []StepRow {
	q := v.query()
	return q.namedSteps(starts, func(row *store.Row) string { return q.text(q.process(q.Tasks.At(row.Task).Process).Name) })
}

// MethodSteps is Steps, with a row for each name of a method that samples were taken in, in each step.
func (v View) MethodSteps(starts []int64) []StepRow {
	q := v.query()
	f := q.frames()
	return q.namedSteps(starts, func(row *store.Row) string {
		_, method := f.names(f.site(q.Leaf(row.Stack)).innermost.method())
		return method
	})
}

func (q *query) namedSteps(starts []int64, nameOf func(*store.Row) string) []StepRow {
	var steps grouping[StepRow, StepRow]
	q.scanSteps(starts, func(row *store.Row, step int) {
		key := StepRow{Step: step, Name: nameOf(row)}
		steps.row(key, key).add(weightOf(row))
	})
	return steps.rows
}

func (q *query) scanSteps(starts []int64, visit func(row *store.Row, step int)) {
	var (
		current timeRange // rows are nearly in order, so most fall in the step of the row before
		step    int
	)
	q.scan(func(row *store.Row, folded bool) {
		if folded || len(starts) == 0 {
			return
		}
		if row.Time < current.from || row.Time >= current.to {
			second := q.wallTime(row.Time).Unix()
			step = sort.Search(len(starts)-1, func(i int) bool { return starts[i+1] > second })
			current = timeRange{q.startOfSecond(starts[step]), math.MaxInt64}
			if step+1 < len(starts) {
				current.to = q.startOfSecond(starts[step+1])
			}
		}
		visit(row, step)
	})
}
