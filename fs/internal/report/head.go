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

// methodsHead is what head/ keeps of methods: so many rows of most samples, and as many of the largest totals.
type methodsHead struct {
	rows       int
	own, total uint64 // the least values among those
}

// rankMethods orders the methods that head/n keeps, or all if n is 0.
func rankMethods(n int, rows rowList, names []text.Column, method func(int) view.MethodRow) *ranking {
	if n == 0 || n >= rows.len {
		return rows.ranked(names, nil)
	}
	head := newMethodsHead(n, rows.len, method)
	r := rows.ranked(names, func(i int) bool { return head.mayHave(method(i)) })
	r.order = head.keep(r.all(), method)
	return r
}

func newMethodsHead(n, count int, method func(int) view.MethodRow) methodsHead {
	own, total := largest{n: n}, largest{n: n}
	for i := range count {
		m := method(i)
		own.add(m.Value)
		total.add(m.Total.Value)
	}
	return methodsHead{n, own.nth(), total.nth()}
}

// mayHave rules out most methods before they are sorted.
func (h methodsHead) mayHave(m view.MethodRow) bool {
	return m.Value >= h.own || m.Total.Value >= h.total
}

// keep drops the rest of them, once they are in order.
func (h methodsHead) keep(order []int32, method func(int) view.MethodRow) []int32 {
	if len(order) <= h.rows {
		return order
	}
	ties := h.rows // of the least total, of which a short stretch has thousands
	for _, i := range order {
		if method(int(i)).Total.Value > h.total {
			ties--
		}
	}
	kept := order[:0]
	for position, i := range order {
		total := method(int(i)).Total.Value
		if total == h.total {
			ties--
		}
		if position < h.rows || total > h.total || total == h.total && ties >= 0 {
			kept = append(kept, i)
		}
	}
	return kept
}

// largest keeps the n largest of some values, and at most as many others.
type largest struct {
	n      int
	values []uint64
	least  uint64
}

func (l *largest) add(value uint64) {
	if value > l.least || len(l.values) < l.n {
		if l.values = append(l.values, value); len(l.values) == 2*l.n {
			l.least = l.nth()
		}
	}
}

func (l *largest) nth() uint64 {
	slices.Sort(l.values)
	l.values = slices.Delete(l.values, 0, len(l.values)-l.n)
	return l.values[0]
}

// cutToHead applies head/ to a table that has not done so itself, and adds what its rows no longer tell.
func (q *query) cutToHead(table text.Table, forJSON bool) text.Table {
	n := q.whole.head()
	if n == 0 {
		return table
	}
	if table.AllRows == 0 {
		table.AllRows, table.Rows.Len = table.Rows.Len, min(n, table.Rows.Len)
	}
	if !forJSON && table.Rows.Len < table.AllRows {
		table.Notes = append(table.Notes, fmt.Sprintf("head/%d shows %d of %d rows", n, table.Rows.Len, table.AllRows))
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
