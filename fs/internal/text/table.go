package text

import (
	"math"
	"strconv"
	"unicode/utf8"
)

// One long name should not push every other row's last column off the screen.
const maxPadding = 40

// Column describes one column of a table.
type Column struct {
	Name    string
	Numeric bool
	Width   int // the least
}

// Number returns a right-aligned column whose cells are JSON numbers.
func Number(name string, width int) Column { return Column{Name: name, Numeric: true, Width: width} }

// Name returns a left-aligned column whose cells may hold any bytes.
func Name(name string) Column { return Column{Name: name, Width: 10} }

// Int formats a cell.
func Int[T ~int | ~int32 | ~int64 | ~uint32 | ~uint64](n T) string {
	if n < 0 {
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatUint(uint64(n), 10)
}

// Decimal formats a cell with two decimals, and never as -0.00.
func Decimal(x float64) string {
	if math.Abs(x) < 0.005 {
		return "0.00"
	}
	return strconv.FormatFloat(x, 'f', 2, 64)
}

// Table is a report before layout.
type Table struct {
	Notes       []string
	Columns     []Column
	JSONColumns []Column // follow the others, in the JSON form only
	Rows        []Row
	Weighted    bool     // rows are sets of samples, and have a Value and a Path
	AllRows     int      // how many there were before some were left out; 0 if none has been
	About       []Member // of the object `view`, in the JSON form only
}

// Member is a key of a JSON object, and its value.
type Member struct {
	Key, Value string
	Literal    bool // the value is a number or a boolean
}

// Row is one line of a table.
type Row struct {
	Cells []string
	Value uint64
	Path  func() string // to the row's own view; nil if it has none
	// Markers is the cells of numeric columns that hold a marker such as [other], which JSON must quote.
	Markers CellSet
}

// CellSet has bit N for the cell of column N.
type CellSet uint32

// Cell returns the set of one column's cell.
func Cell(column int) CellSet { return 1 << column }

// Text returns the notes, the header and the rows, aligned.
func (t Table) Text() []byte {
	var b []byte
	for _, note := range t.Notes {
		b = append(append(append(b, "# "...), Sentence(note)...), '\n')
	}
	header := make([]string, len(t.Columns))
	widths := make([]int, len(t.Columns))
	for i, column := range t.Columns {
		header[i] = column.Name
		if i == 0 {
			header[i] = "# " + column.Name
		}
		widths[i] = max(column.Width, len(header[i]))
	}
	last := len(t.Columns) - 1
	overflow := 0 // about the bytes that are not within the widths
	for _, row := range t.Rows {
		for i, cell := range row.Cells[:last] {
			if cell = t.escape(i, cell); len(cell) > widths[i] {
				widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxPadding))
				overflow += max(len(cell)-widths[i], 0)
			}
		}
		overflow += len(row.Cells[last]) + 1
	}
	// The header starts with # however wide the first column has grown.
	header[0] = "#" + string(pad(nil, header[0][1:], widths[0]-1, t.Columns[0].Numeric))
	before := len(b)
	b = t.appendLine(b, header, widths)
	b = append(make([]byte, 0, len(b)+len(t.Rows)*(len(b)-before)+overflow), b...)
	line := make([]string, len(t.Columns))
	for _, row := range t.Rows {
		for i, cell := range row.Cells[:len(line)] {
			line[i] = t.escape(i, cell)
		}
		b = t.appendLine(b, line, widths)
	}
	return b
}

func (t Table) escape(column int, cell string) string {
	switch {
	case t.Columns[column].Numeric:
		return cell
	case column == len(t.Columns)-1:
		return rest(cell)
	}
	return word(cell)
}

func (t Table) appendLine(b []byte, cells []string, widths []int) []byte {
	last := len(cells) - 1
	for i, cell := range cells[:last] {
		b = append(pad(b, cell, widths[i], t.Columns[i].Numeric), ' ')
	}
	return append(append(b, cells[last]...), '\n')
}

func pad(b []byte, cell string, width int, right bool) []byte {
	if !right {
		b = append(b, cell...)
	}
	for range width - utf8.RuneCountInString(cell) {
		b = append(b, ' ')
	}
	if right {
		b = append(b, cell...)
	}
	return b
}
