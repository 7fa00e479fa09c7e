package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

const waitEvent = "wait"

func number(name string) text.Column { return text.Number(name, 8) }

func percentage(name string) text.Column { return text.Number(name, 6) }

// newTable starts a table with the view's notes and the columns samples and pct.
func (q *query) newTable(columns ...text.Column) text.Table {
	return text.Table{
		Notes:    q.notes(),
		Columns:  append([]text.Column{number("samples"), percentage("pct")}, columns...),
		Weighted: true,
	}
}

// weightCells is a weight formatted as samples and pct. It caches the latest, as the next row mostly has the same.
type weightCells struct {
	weight       view.Weight
	samples, pct string
}

func (m *weightCells) set(q *query, w view.Weight) {
	if w != m.weight || m.samples == "" {
		*m = weightCells{w, text.Int(w.Samples), text.Decimal(q.percent(w.Value))}
	}
}

func (q *query) rank(rows []row, names ...text.Column) text.Table {
	table := q.newTable(names...)
	table.Rows = make([]text.Row, len(rows))
	order, width := heaviestFirst(names, rows), len(table.Columns)
	cells := make([]string, len(rows)*width)
	for i, at := range order { // kept apart from the formatting below, so that its cache misses overlap
		r, line := &rows[at], cells[i*width:][:width:width]
		for n, cell := range r.cells {
			line[width-len(names)+n] = cell
		}
		table.Rows[i] = r.textRow(line)
	}
	var m weightCells
	for i, at := range order {
		m.set(q, rows[at].Weight)
		cells[i*width], cells[i*width+1] = m.samples, m.pct
	}
	return table
}

// ranked makes the usual report: samples, pct and the rows' own cells, largest first.
func ranked(rows func(view.View) []row, names ...text.Column) func(*query) (text.Table, error) {
	return func(q *query) (text.Table, error) { return q.rank(rows(q.view), names...), nil }
}

func methods(q *query) (text.Table, error) {
	all := q.view.Methods()
	found, keep := q.headOfMethods(all)
	rows, names := rowsOf(found, methodRow), []text.Column{text.Name("image"), text.Name("method")}
	table := q.newTable(append([]text.Column{number("total"), percentage("total_pct")}, names...)...)
	table.Rows, table.AllRows = make([]text.Row, 0, len(rows)), len(all)
	var self, total weightCells
	cells := make([]string, 0, len(rows)*len(table.Columns))
	order := heaviestFirst(names, rows)
	if q.Profile.Event == waitEvent || q.inBytes() { // all samples are in [sleep] or in a few methods, so the others tie
		slices.SortStableFunc(order, func(a, b int32) int {
			return cmp.Or(cmp.Compare(found[b].Value, found[a].Value), cmp.Compare(found[b].Total.Value, found[a].Total.Value))
		})
	}
	for i, at := range order {
		if keep(i, found[at]) {
			self.set(q, found[at].Weight)
			total.set(q, found[at].Total)
			cells = append(append(cells[len(cells):], self.samples, self.pct, total.samples, total.pct), rows[at].cells...)
			table.Rows = append(table.Rows, rows[at].textRow(slices.Clip(cells)))
		}
	}
	return table, nil
}

func timeline(q *query) (text.Table, error) {
	table, runs := q.newTable(number("unix_second")), q.runs()
	var m weightCells
	for _, second := range q.view.Timeline() {
		r := row{Weight: second.Weight, cells: []string{text.Int(second.UnixSecond)}, path: q.atSeconds(second.UnixSecond, second.UnixSecond+1)}
		if second.Other {
			r = otherRow(second.Weight, 0)
		}
		m.set(q, r.Weight)
		if q.hasReadings() { // a coarse step has all of its own in its first second
			at := time.Unix(second.UnixSecond, 0)
			step := view.Period{From: at, To: at.Add(q.view.Resolution(view.Period{From: at, To: at.Add(time.Second)}))}
			r.Weight = q.during(r.Weight, runs.Within(step).Seconds())
		}
		table.Rows = append(table.Rows, r.line(text.Int(r.Samples), m.pct))
	}
	return table, nil
}

func lines(q *query) (text.Table, error) {
	var unplaced uint64
	rows := rowsOf(q.view.Lines(), func(l view.LineRow) row {
		place := l.File + ":" + text.Int(l.Line)
		switch {
		case l.Other:
			place = view.OtherName
		case l.File == "":
			place = view.UnknownName + ":0"
			unplaced += l.Samples
		}
		return row{Weight: l.Weight, cells: []string{place, l.Method}}
	})
	table := q.rank(rows, text.Name("file:line"), text.Name("method"))
	if unplaced > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("no line is known for %s: the kernel has none here, and "+
			"other code needs to be built with -g or have its debug package installed; .NET needs its PDB", count(unplaced)))
	}
	return table, nil
}
