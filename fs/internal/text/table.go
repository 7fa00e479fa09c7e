package text

import (
	"unicode/utf8"

	"github.com/proffs/proffs/fs/internal/content"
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

// Table is a report before layout.
type Table struct {
	Notes       []string
	Columns     []Column
	JSONColumns []Column // follow the others, in the JSON form only
	Rows        Rows
	Weighted    bool     // rows are sets of samples, and have a Value and a Path
	AllRows     int      // how many there were before some were left out; 0 if none has been
	About       []Member // of the object `view`, in the JSON form only
}

// Member is a key of a JSON object, and its value.
type Member struct {
	Key, Value string
	Literal    bool // the value is a number or a boolean
}

// Text returns the notes, the header and the rows, aligned.
func (t Table) Text() content.Content {
	var b []byte
	for _, note := range t.Notes {
		b = append(append(append(b, "# "...), Sentence(note)...), '\n')
	}
	widths, last := t.widths(), len(t.Columns)-1
	// The header starts with # however wide the first column has grown.
	b = pad(append(b, '#'), " "+t.Columns[0].Name, widths[0]-1, t.Columns[0].Numeric)
	for i := 1; i <= last; i++ {
		b = pad(append(b, ' '), t.Columns[i].Name, widths[i], t.Columns[i].Numeric)
	}
	b = append(b, '\n')
	out := new(content.Blocks)
	for _, row := range t.Rows.all {
		for i, cell := range row.numbers {
			b = append(append(appendSpaces(b, widths[i]-len(cell)), cell...), ' ')
		}
		for i := len(row.ends); i < last; i++ {
			b = append(pad(b, escape(t.Columns, i, row.Cells[i-len(row.ends)]), widths[i], t.Columns[i].Numeric), ' ')
		}
		b = flush(out, append(append(b, escape(t.Columns, last, row.Cells[last-len(row.ends)])...), '\n'))
	}
	flush(out, b)
	return out
}

// flush moves a buffer's bytes to the content.
func flush(to *content.Blocks, b []byte) []byte {
	_, _ = to.Write(b) // it never fails
	return b[:0]
}

// widths has 0 for the last column, which is not padded.
func (t Table) widths() []int {
	widths, last := make([]int, len(t.Columns)), len(t.Columns)-1
	for i, column := range t.Columns[:last] {
		widths[i] = max(column.Width, len(column.Name))
	}
	widths[0] = max(widths[0], len("# "+t.Columns[0].Name))
	for _, row := range t.Rows.all {
		for i, cell := range row.numbers {
			widths[i] = max(widths[i], min(len(cell), maxPadding))
		}
		for i := len(row.ends); i < last; i++ {
			if cell := escape(t.Columns, i, row.Cells[i-len(row.ends)]); len(cell) > widths[i] {
				widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxPadding))
			}
		}
	}
	return widths
}

func escape(columns []Column, column int, cell string) string {
	switch {
	case columns[column].Numeric:
		return cell
	case column == len(columns)-1:
		return rest(cell)
	}
	return word(cell)
}

func pad(b []byte, cell string, width int, right bool) []byte {
	spaces := width - utf8.RuneCountInString(cell)
	if right {
		return append(appendSpaces(b, spaces), cell...)
	}
	return appendSpaces(append(b, cell...), spaces)
}

func appendSpaces(b []byte, spaces int) []byte {
	for range spaces {
		b = append(b, ' ')
	}
	return b
}
