package report

import (
	"fmt"
	"path"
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

// addWeight adds the cells samples and pct, or total and total_pct.
func (q *query) addWeight(line *text.Row, w view.Weight) {
	line.AddInt(w.Samples)
	line.AddFixed(q.percent(w.Value), 2)
}

func (q *query) rank(rows rowList, names ...text.Column) text.Table {
	table := q.newTable(names...)
	table.Rows = rows.lines(rows.heaviestFirst(names), func(_ int, w view.Weight, line *text.Row) { q.addWeight(line, w) })
	return table
}

// ranked makes the usual report: samples, pct and the rows' own cells, largest first.
func ranked(rows func(view.View) []row, names ...text.Column) func(*query) (text.Table, error) {
	return func(q *query) (text.Table, error) { return q.rank(listOf(rows(q.view)), names...), nil }
}

// methodList is the rows of [view.View.MethodIndex].
func methodList(count int, method func(int) view.MethodRow) rowList {
	return rowList{
		count,
		func(i int, buffer []string) row {
			m := method(i)
			return row{Weight: m.Weight, cells: append(buffer, path.Base(m.Image), m.Method)}
		},
		func(i int) string {
			m := method(i)
			return methodPath(m.Image, m.Method)
		},
	}
}

func methods(q *query) (text.Table, error) {
	count, method := q.view.MethodIndex()
	rows, names := methodList(count, method), []text.Column{text.Name("image"), text.Name("method")}
	head, byTotal := newMethodsHead(q.whole.head(), count, method), q.Profile.Event == waitEvent || q.inBytes()
	keys := make([]sortKey, 0, min(count, 2*head.rows))
	for i := range count {
		if m := method(i); head.mayHave(m) {
			key := sortKey{first: m.Value, name: m.Method, row: int32(i)}
			if byTotal { // all samples are in [sleep] or in a few methods, so the others tie
				key.second = m.Total.Value
			}
			keys = append(keys, key)
		}
	}
	order := head.keep(rows.inOrder(keys, names), method)
	table := q.newTable(append([]text.Column{number("total"), percentage("total_pct")}, names...)...)
	table.AllRows, table.Rows = count, rows.lines(order, func(i int, w view.Weight, line *text.Row) {
		q.addWeight(line, w)
		q.addWeight(line, method(int(order[i])).Total)
	})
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
		table.Rows.Add(r.line(text.Int(r.Samples), m.pct))
	}
	return table, nil
}

func lines(q *query) (text.Table, error) {
	found := q.view.Lines()
	var unplaced uint64
	places := make([]string, len(found))
	for i, l := range found {
		switch {
		case l.Other:
			places[i] = view.OtherName
		case l.File == "":
			places[i] = view.UnknownName + ":0"
			unplaced += l.Samples
		default:
			places[i] = l.File + ":" + text.Int(l.Line)
		}
	}
	table := q.rank(rowList{
		len(found),
		func(i int, buffer []string) row {
			return row{Weight: found[i].Weight, cells: append(buffer, places[i], found[i].Method)}
		},
		func(int) string { return "" },
	}, text.Name("file:line"), text.Name("method"))
	if unplaced > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("no line is known for %s: the kernel has none here, and "+
			"other code needs to be built with -g or have its debug package installed; .NET needs its PDB", count(unplaced)))
	}
	return table, nil
}
