package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

func number(name string) text.Column { return text.Number(name, 8) }

func percentage(name string) text.Column { return text.Number(name, 6) }

// newTable starts a table with the view's notes and the columns samples and pct.
func (q *query) newTable(columns ...text.Column) text.Table {
	return text.Table{
		Notes:   q.notes(),
		Columns: append([]text.Column{number("samples"), percentage("pct")}, columns...),
		Weighed: true,
	}
}

func (q *query) line(r row, more ...string) text.Row {
	return r.line(append([]string{text.Int(r.Samples), text.Decimal(q.percent(r.Value))}, more...)...)
}

func heaviestFirst(names []text.Column, a, b row) int {
	if a.Value != b.Value {
		return cmp.Compare(b.Value, a.Value)
	}
	return byNames(names, a, b)
}

func (q *query) rank(rows []row, names ...text.Column) text.Table {
	slices.SortFunc(rows, func(a, b row) int { return heaviestFirst(names, a, b) })
	table := q.newTable(names...)
	for _, r := range rows {
		table.Rows = append(table.Rows, q.line(r))
	}
	return table
}

// ranked makes the usual report: samples, pct and the rows' own cells, largest first.
func ranked(rows func(view.View) []row, names ...text.Column) func(*query) (text.Table, error) {
	return func(q *query) (text.Table, error) { return q.rank(rows(q.view), names...), nil }
}

func methods(q *query) (text.Table, error) {
	type method struct {
		row
		total view.Weight
	}
	var rows []method
	for _, m := range q.view.Methods() {
		rows = append(rows, method{methodRow(m), m.Total})
	}
	names := []text.Column{text.Name("image"), text.Name("method")}
	slices.SortFunc(rows, func(a, b method) int { return heaviestFirst(names, a.row, b.row) })
	table := q.newTable(append([]text.Column{number("total"), percentage("total_pct")}, names...)...)
	for _, m := range rows {
		table.Rows = append(table.Rows, q.line(m.row, text.Int(m.total.Samples), text.Decimal(q.percent(m.total.Value))))
	}
	return table, nil
}

func timeline(q *query) (text.Table, error) {
	table := q.newTable(number("unix_second"))
	for _, second := range q.view.Timeline() {
		r := row{second.Weight, []string{text.Int(second.UnixSecond)}, at("time", text.Int(second.UnixSecond))}
		if second.Other {
			r = otherRow(second.Weight, 0)
		}
		table.Rows = append(table.Rows, q.line(r))
	}
	return table, nil
}

func lines(q *query) (text.Table, error) {
	var unplaced, unlinedJava uint64
	rows := rowsOf(q.view.Lines(), func(l view.LineRow) row {
		place := l.File + ":" + text.Int(l.Line)
		switch {
		case l.Other:
			place = view.OtherName
		case l.File == "":
			place = view.UnknownName + ":0"
			unplaced += l.Samples
		case l.Line == 0 && strings.HasSuffix(l.File, ".java"):
			unlinedJava += l.Samples
		}
		return row{Weight: l.Weight, cells: []string{place, l.Method}}
	})
	table := q.rank(rows, text.Name("file:line"), text.Name("method"))
	if unplaced > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("no line is known for %s: the kernel has none here, and "+
			"other code needs to be built with -g or have its debug package installed", count(unplaced)))
	}
	if unlinedJava > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("line 0 has %s in Java: between calls, compiled code has lines only if "+
			"the JVM starts with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints", count(unlinedJava)))
	}
	return table, nil
}

func callers(q *query) (text.Table, error) {
	return q.calls(q.view.Callers(q.path.callers()), "nothing calls it in these samples: it is the outermost frame, or the counter has stacks=off"), nil
}

func callees(q *query) (text.Table, error) {
	return q.calls(q.view.Callees(q.path.callees()), "it calls nothing in these samples: all were taken in the method itself"), nil
}

func (q *query) calls(found []view.CallRow, whyNone string) text.Table {
	rows := rowsOf(found, func(c view.CallRow) row {
		return row{Weight: c.Weight, cells: []string{path.Base(c.Image), c.Method}}
	})
	table := q.rank(rows, text.Name("image"), text.Name("method"))
	if len(rows) == 0 && q.summary.Samples > 0 {
		table.Notes = append(table.Notes, whyNone)
	}
	return table
}
