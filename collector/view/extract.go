package view

import (
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/store"
)

// Extract returns the view's samples as a snapshot that has no name, process or stack of any other. It is for the collector,
// which saves it.
//
// Deprecated: plumbing between proffs's own packages.
func Extract(v View) *store.Snapshot {
	q, m := v.query(), merge.New()
	source := m.From(&q.Tables)
	q.scan(func(row *store.Row, folded bool) {
		if moved := source.Row(row, row.Time); folded {
			m.Tables.Totals.Append(moved)
		} else {
			m.Tables.History.Append(moved)
		}
	})
	moment := q.Moment
	moment.End = max(min(moment.End, q.when.to), moment.Since)
	if moment.Since = min(max(moment.Since, q.when.from), moment.End); moment.Runs != nil {
		moment.Runs = store.Period{From: moment.Since, To: moment.End}.Clip(moment.Runs)
	}
	return &store.Snapshot{Moment: moment, Tables: m.Tables}
}
