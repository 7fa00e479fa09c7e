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

// addWeight adds the cells samples and pct, or total and total_pct.
func (q *query) addWeight(line *text.Row, w view.Weight) {
	line.AddInt(w.Samples)
	line.AddFixed(q.percent(w.Value), 2)
}

func (q *query) rank(rows rowList, names ...text.Column) text.Table {
	table := q.newTable(names...)
	table.Rows = rows.ranked(names, nil).lines(func(_ int, w view.Weight, line *text.Row) { q.addWeight(line, w) })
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
		func(i int) sortKey {
			m := method(i)
			return sortKey{first: m.Value, name: m.Method}
		},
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
	if q.Profile.Event == waitEvent || q.inBytes() { // all samples are in [sleep] or in a few methods, so the others tie
		rows.key = func(i int) sortKey {
			m := method(i)
			return sortKey{first: m.Value, second: m.Total.Value, name: m.Method}
		}
	}
	table := q.newTable(append([]text.Column{number("total"), percentage("total_pct")}, names...)...)
	table.AllRows, table.Rows = count, rankMethods(q.whole.head(), rows, names, method).lines(func(i int, w view.Weight, line *text.Row) {
		q.addWeight(line, w)
		q.addWeight(line, method(i).Total)
	})
	return table, nil
}

func threads(q *query) (text.Table, error) {
	found := q.view.Threads()
	return q.rank(rowList{
		len(found),
		func(i int) sortKey {
			return sortKey{first: found[i].Value, name: found[i].Name, number: uint64(found[i].TID)}
		},
		func(i int, buffer []string) row { return threadRow(&found[i], buffer) },
		func(i int) string { return threadPath(&found[i]) },
	}, number("pid"), number("tid"), text.Name("name")), nil
}

func timeline(q *query) (text.Table, error) {
	table, runs := q.newTable(number("unix_second")), q.runs()
	for _, second := range q.view.Timeline() {
		r := row{Weight: second.Weight, cells: []string{text.Int(second.UnixSecond)}, path: q.atSeconds(second.UnixSecond, second.UnixSecond+1)}
		if second.Other {
			r = otherRow(second.Weight, 0)
		}
		pct := text.Decimal(q.percent(r.Value))
		if q.hasReadings() { // a coarse step has all of its own in its first second
			at := time.Unix(second.UnixSecond, 0)
			step := view.Period{From: at, To: at.Add(q.view.Resolution(view.Period{From: at, To: at.Add(time.Second)}))}
			r.Weight = q.during(r.Weight, runs.Within(step).Seconds())
		}
		table.Rows.Add(r.line(text.Int(r.Samples), pct))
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
		func(i int) sortKey { return sortKey{first: found[i].Value, name: found[i].Method} },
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
