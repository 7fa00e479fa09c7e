package report

import (
	"path"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

func callers(q *query) (text.Table, error) {
	i := q.path.callersStep()
	var found []view.CallRow
	if c := q.path.steps[i].code; c.method != nil {
		found = q.view.Callers(c.method)
	} else {
		found, _ = q.view.FunctionCalls(c.offset)
	}
	return q.calls(i, found, "nothing calls it in these samples: it is the outermost frame, or the counter has stacks=off"), nil
}

func callees(q *query) (text.Table, error) {
	i := q.path.calleesStep()
	var found []view.CallRow
	if c := q.path.steps[i].code; c.method != nil {
		found = q.view.Callees(c.method)
	} else {
		_, found = q.view.FunctionCalls(c.offset)
	}
	return q.calls(i, found, "it calls nothing in these samples: all were taken in the method itself"), nil
}

// calls lays out the callers or callees of the code that a step names.
func (q *query) calls(step int, found []view.CallRow, whyNone string) text.Table {
	rows := rowsOf(found, func(c view.CallRow) row {
		return row{Weight: c.Weight, cells: []string{path.Base(c.Image), c.Method}}
	})
	table := q.rank(listOf(rows), text.Name("image"), text.Name("method"))
	switch cut := q.path.cutAfter(step); {
	case len(rows) > 0 || q.summary.Samples == 0:
	case cut != "" && q.path.steps[step].filter(q.view).Summary().Samples == 0:
		table.Notes = append(table.Notes, droppedBy(cut))
	default:
		table.Notes = append(table.Notes, whyNone)
	}
	if q.path.steps[step].code.method == nil && slices.ContainsFunc(found, func(c view.CallRow) bool { return strings.HasPrefix(c.Method, "0x") }) {
		table.Notes = append(table.Notes, "a function with no name is shown by its offset; under/OFFSET/callers and callees go on from there")
	}
	return table
}
