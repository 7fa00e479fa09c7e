package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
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

// methods does without the type row, as it is the table that is read most, and one of the longest.
func methods(q *query) (text.Table, error) {
	all := q.view.Methods()
	found, keep := q.headOfMethods(all)
	names := []text.Column{text.Name("image"), text.Name("method")}
	table := q.newTable(append([]text.Column{number("total"), percentage("total_pct")}, names...)...)
	table.Rows, table.AllRows = make([]text.Row, 0, len(found)), len(all)
	order, byTotal := make([]*view.MethodRow, len(found)), q.Profile.Event == waitEvent || q.inBytes()
	for i := range found {
		order[i] = &found[i]
	}
	slices.SortFunc(order, func(a, b *view.MethodRow) int {
		switch {
		case a.Value != b.Value:
			return cmp.Compare(b.Value, a.Value)
		case byTotal && a.Total.Value != b.Total.Value: // all samples are in [sleep] or in a few methods, so the others tie
			return cmp.Compare(b.Total.Value, a.Total.Value)
		}
		if order := strings.Compare(a.Method, b.Method); order != 0 {
			return order
		}
		return byNames(names, methodRow(*a), methodRow(*b))
	})
	var self, total weightCells
	cells := make([]string, 0, len(found)*len(table.Columns))
	for i, m := range order {
		if keep(i, *m) {
			self.set(q, m.Weight)
			total.set(q, m.Total)
			cells = append(cells[len(cells):], self.samples, self.pct, total.samples, total.pct, path.Base(m.Image), m.Method)
			table.Rows = append(table.Rows, text.Row{Cells: slices.Clip(cells), Value: m.Value, Path: func() string { return atMethod(m.Image, m.Method)() }})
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
