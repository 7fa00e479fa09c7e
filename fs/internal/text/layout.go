package text

import (
	"slices"
	"unicode/utf8"
)

// One long name should not push every other row's last column off the screen.
const maxPadding = 40

// layout aligns rows to the widest cells that it has been given so far.
type layout struct {
	columns []Column
	widths  []int // 0 for the last column, which is not padded
	widened bool
}

func newLayout(columns []Column) *layout {
	widths := make([]int, len(columns))
	for i, column := range columns[:len(columns)-1] {
		widths[i] = max(column.Width, len(column.Name))
	}
	widths[0] = max(widths[0], len("# "+columns[0].Name))
	return &layout{columns: columns, widths: widths}
}

// appendHeader starts with # however wide the first column has grown.
func (l *layout) appendHeader(b []byte) []byte {
	for i, column := range l.columns {
		name, width := column.Name, l.widths[i]
		if i == 0 {
			b, name, width = append(b, '#'), " "+name, width-1
		} else {
			b = append(b, ' ')
		}
		b = pad(b, name, width-utf8.RuneCountInString(name), column.Numeric)
	}
	return append(b, '\n')
}

func (l *layout) appendRow(b []byte, row *Row) []byte {
	for i := range row.numbers {
		n := &row.numbers[i]
		length := n.len()
		b = appendSpaces(b, l.padding(i, length)+length+1)
		n.put(b[len(b)-1-length : len(b)-1])
	}
	first, last := len(row.numbers), len(l.columns)-1
	for i, cell := range row.Cells[:last-first] {
		length, numeric := len(cell), l.columns[first+i].Numeric
		if !isPlain(cell, '!') {
			if !numeric {
				cell = word(cell)
			}
			length = utf8.RuneCountInString(cell)
		}
		b = append(pad(b, cell, l.padding(first+i, length), numeric), ' ')
	}
	cell := row.Cells[last-first]
	if !l.columns[last].Numeric {
		cell = rest(cell)
	}
	return append(append(b, cell...), '\n')
}

// padding widens a column for a cell, and returns the spaces that the cell needs.
func (l *layout) padding(column, length int) int {
	if width := min(length, maxPadding); width > l.widths[column] {
		l.widths[column], l.widened = width, true
	}
	return max(l.widths[column]-length, 0)
}

func pad(b []byte, cell string, spaces int, right bool) []byte {
	if right {
		return append(appendSpaces(b, spaces), cell...)
	}
	return appendSpaces(append(b, cell...), spaces)
}

// appendSpaces writes many at a time.
func appendSpaces(b []byte, spaces int) []byte {
	const some = 16
	for ; spaces > 0; spaces -= some {
		b = slices.Grow(b, some)
		copy(b[len(b):][:some], "                ")
		b = b[:len(b)+min(spaces, some)]
	}
	return b
}
