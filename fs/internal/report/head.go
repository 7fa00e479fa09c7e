package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/text"
)

// The step head/N is for a reader that comes back every second, as `proffs top` does. Most of the cost of a long table
// is in rows that nobody looks at.

func firstRows(element string, name pathname.Pattern) (step, error) {
	rows, err := strconv.ParseInt(string(name), 10, 32)
	if err != nil || rows <= 0 {
		return step{}, malformed(element, "a number of rows, as in head/20")
	}
	return step{filter: keepAll, head: int(rows)}, nil
}

// HasHead reports whether the path has head/.
func (p Path) HasHead() bool { return p.head() > 0 }

// head returns what head/ asks for, or 0.
func (p Path) head() int { return p.last(func(s step) bool { return s.head > 0 }).head }

// headOfMethods drops most of the methods that head/ leaves out, before they are sorted. keep, called in that order, tells the rest apart.
func (q *query) headOfMethods(found []view.MethodRow) (fewer []view.MethodRow, keep func(position int, m view.MethodRow) bool) {
	n := q.whole.head()
	if n == 0 || n >= len(found) {
		return found, func(int, view.MethodRow) bool { return true }
	}
	own := nthLargest(found, n, func(m *view.MethodRow) uint64 { return m.Value })
	total := nthLargest(found, n, func(m *view.MethodRow) uint64 { return m.Total.Value })
	fewer = slices.DeleteFunc(found, func(m view.MethodRow) bool { return m.Value < own && m.Total.Value < total })
	ties := n // of the least total, of which a short stretch has thousands
	for i := range fewer {
		if fewer[i].Total.Value > total {
			ties--
		}
	}
	return fewer, func(position int, m view.MethodRow) bool {
		if m.Total.Value == total {
			ties--
		}
		return position < n || m.Total.Value > total || m.Total.Value == total && ties >= 0
	}
}

func nthLargest(rows []view.MethodRow, n int, of func(*view.MethodRow) uint64) uint64 {
	values := make([]uint64, len(rows))
	for i := range rows {
		values[i] = of(&rows[i])
	}
	slices.Sort(values)
	return values[len(values)-n]
}

// cutToHead applies head/ to a table that has not done so itself, and adds what its rows no longer tell.
func (q *query) cutToHead(table text.Table, forJSON bool) text.Table {
	n := q.whole.head()
	if n == 0 {
		return table
	}
	if table.AllRows == 0 {
		table.AllRows, table.Rows = len(table.Rows), table.Rows[:min(n, len(table.Rows))]
	}
	if !forJSON && len(table.Rows) < table.AllRows {
		table.Notes = append(table.Notes, fmt.Sprintf("head/%d shows %d of %d rows", n, len(table.Rows), table.AllRows))
	}
	unit, seconds := q.rateUnit(), q.sampledRuns().Seconds()
	if q.isGauge() && q.whole.againstStep() >= 0 { // as in its rows
		unit, seconds = bytesHeld, 1
	}
	weight, period, span := q.during(q.summary.Weight, seconds), q.window, q.view.Span()
	if period.From.IsZero() {
		period.From = span.From
	}
	if period.To.IsZero() {
		period.To = span.To
	}
	table.About = []text.Member{
		{Key: "event", Value: q.Profile.Event},
		{Key: "unit", Value: q.Profile.Unit},
		{Key: "running", Value: strconv.FormatBool(q.Profile.Running), Literal: true},
		{Key: "samples", Value: text.Int(weight.Samples), Literal: true},
		{Key: "value", Value: text.Int(weight.Value), Literal: true},
		{Key: "rows", Value: text.Int(table.AllRows), Literal: true},
		{Key: "from", Value: unixSecond(period.From), Literal: true},
		{Key: "to", Value: unixSecond(period.To), Literal: true},
		{Key: "time", Value: q.clockRange(period)},
		{Key: "rate", Value: unit.format(perSecond(q.summary.Value, seconds)), Literal: true},
		{Key: "rate_unit", Value: unit.name},
	}
	return table
}
