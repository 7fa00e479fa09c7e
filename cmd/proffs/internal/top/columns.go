package top

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Bar is a cell of the bars of activity.
const Bar = '■'

// field is a column as it shows.
type field struct {
	column
	index, width int
}

// visible returns the rows on the screen, after scrolling to the cursor. A jump in a listing lands in the middle.
func (m *Model) visible() []row {
	height := m.bodyHeight()
	if m.place.table.isListing() && (m.cursor < m.first-1 || m.cursor > m.first+height) {
		m.first = m.cursor - height/2
	}
	m.first = max(min(m.first, m.cursor, len(m.rows)-height), m.cursor-height+1, 0)
	return m.rows[m.first:min(m.first+height, len(m.rows))]
}

// format writes a value in its unit.
func (a about) format(value float64) string {
	if a.Unit == "bytes" {
		if value < 0 {
			return "-" + units.BytesSize(-value)
		}
		return units.BytesSize(value)
	}
	d := time.Duration(value)
	return d.Round(time.Duration(math.Pow10(len(strconv.FormatInt(int64(d), 10)) - 3))).String()
}

func (m *Model) text(r row, f field) string {
	cell, a := r.cells[f.index], m.page.about
	isRate := strings.HasSuffix(f.name, "rate") || strings.HasSuffix(f.name, "delta") || f.name == "usual"
	switch {
	case f.numeric && strings.HasSuffix(f.name, "value"):
		return a.format(number(cell))
	case f.numeric && isRate && a.Unit == "bytes":
		if strings.Contains(a.RateUnit, "/s") {
			return a.format(number(cell)) + "/s"
		}
		return a.format(number(cell))
	}
	return printable(cell)
}

// layout fits the columns to the first rows and to those on the screen, so that scrolling seldom moves them. The last gets
// what is left; for its sake long names in others are cut, and a narrow screen drops the columns that say least.
func (m *Model) layout() []field {
	const gap, narrow = 1, 100
	rows := slices.Concat(m.visible(), m.rows[:min(len(m.rows), m.bodyHeight())])
	fields := make([]field, len(m.page.columns))
	for i, c := range m.page.columns {
		f := field{c, i, width(c.name)}
		if strings.HasSuffix(c.name, "pct") {
			f.width = max(f.width, len("100.00"))
		}
		for _, r := range rows {
			f.width = max(f.width, width(m.text(r, f)))
		}
		fields[i] = f
	}
	if m.width < narrow && !m.place.table.isListing() {
		fields = slices.DeleteFunc(fields, func(f field) bool {
			return f.name != m.sortBy && slices.Contains([]string{"total", "base_rate", "base_value", "usual"}, f.name)
		})
	}
	wanted := fields[len(fields)-1].width
	left := func() int {
		cells := m.width
		for _, f := range fields[:len(fields)-1] {
			cells -= f.width + gap
		}
		return cells
	}
	for i := range fields[:len(fields)-1] {
		if f := &fields[i]; !f.numeric && f.name != "time" {
			least := max(m.width/6, len(f.name))
			if f.name == "file:line" {
				least = m.width / 3
			}
			f.width = min(f.width, max(least, f.width+left()-wanted))
		}
	}
	if last := &fields[len(fields)-1]; m.place.table != activity && !last.numeric {
		last.width = max(left(), 0)
	}
	return fields
}

func (m *Model) tableLines() []Line {
	fields := m.layout()
	var header Line
	for _, f := range fields {
		style := Strong
		if f.name == m.sortColumn() {
			style = Selected
		}
		header = append(header, aligned(f, f.name, style)...)
	}
	if m.place.table == stacks {
		header[len(header)-1] = Span{", and below it its callees", Faint}
		if m.callTree().outwards {
			header[len(header)-1].Text = ", and below it its callers"
		}
	}
	all := []Line{header}
	firstMarked, lastMarked := m.marked()
	for i, r := range m.visible() {
		var line Line
		for _, f := range fields {
			line = append(line, aligned(f, m.fitted(r, f), m.styleOf(r, f))...)
		}
		if m.place.table == activity {
			line = append(line, m.bar(r, m.width-width(line.String())))
		} else {
			line = line[:len(line)-1] // padding, which takes as long to draw as text
		}
		if at := m.first + i; firstMarked <= at && at <= lastMarked {
			line = m.filled(strings.TrimRight(line.String(), " "), Selected)
		}
		all = append(all, line)
	}
	return all
}

// aligned returns a cell with its padding, and the gap after it.
func aligned(f field, text string, style Style) Line {
	pad := spaces(f.width - width(text))
	if f.numeric {
		return Line{{pad, Plain}, {text, style}, {" ", Plain}}
	}
	return Line{{text, style}, {pad + " ", Plain}}
}

func (m *Model) fitted(r row, f field) string {
	text := m.text(r, f)
	switch {
	case f.numeric:
		return text
	case r.node != nil:
		indent := keepEnd(strings.TrimSuffix(text, printable(r.method)), f.width/2)
		return indent + shorten(printable(r.method), f.width-width(indent))
	case m.place.table.isListing() && !r.heading:
		return keepStart(text, f.width)
	}
	return shorten(text, f.width)
}

// styleOf colours shares at perf's thresholds, and changes only if they are beyond sampling noise.
func (m *Model) styleOf(r row, f field) Style {
	const hotPct, warmPct, significantZ = 5, 0.5, 3
	cell := r.cells[f.index]
	switch {
	case r.heading:
		return Strong
	case f.name == "z" || f.name == "delta" || f.name == "delta_pct":
		if z := number(m.page.cell(r, "z")); z >= significantZ {
			return Hot
		} else if z <= -significantZ {
			return Warm
		}
		return Faint
	case m.place.table.isListing() && !f.numeric && number(r.cells[0])+number(r.cells[2]) > 0:
		return Strong
	case cell == ".":
		return Faint
	case strings.HasSuffix(f.name, "pct") && m.place.table != activity:
		if pct := number(cell); pct >= hotPct {
			return Hot
		} else if pct >= warmPct {
			return Warm
		}
	case cell == "[kernel]":
		return Kernel
	case slices.Contains([]string{"[unknown]", "[unknown]:0", "[ambiguous]", "[truncated]", "[other]"}, strings.TrimLeft(cell, "+- ")):
		return Note
	case f.name == "image" && f.index < len(r.cells)-1:
		return Faint
	}
	return Plain
}

// bar draws a row's rate, against the largest.
func (m *Model) bar(r row, cells int) Span {
	var most float64
	for _, other := range m.page.rows {
		most = max(most, number(m.page.cell(other, "rate")))
	}
	rate := number(m.page.cell(r, "rate"))
	if rate <= 0 || cells <= 0 {
		return Span{}
	}
	return Span{strings.Repeat(string(Bar), int(math.Ceil(rate/most*float64(cells)))), Warm}
}
