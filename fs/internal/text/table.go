package text

import "github.com/proffs/proffs/fs/internal/content"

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

// Text returns the notes, the header and the rows, aligned. Each row is laid out as soon as it is made, so only those
// before the last that widens a column have to be made again.
func (t Table) Text() content.Content {
	const flushBytes = 2000
	l, early, late, firstLate := newLayout(t.Columns), new(content.Blocks), new(content.Blocks), 0
	var b []byte
	for i, row := range t.Rows.all {
		start := len(b)
		if b = l.appendRow(b, row); l.widened {
			l.widened, firstLate, b = false, i, append(b[:0], b[start:]...)
			late.Reset()
		} else if len(b) >= flushBytes {
			b = flush(late, b)
		}
	}
	b = flush(late, b)
	for _, note := range t.Notes {
		b = append(append(append(b, "# "...), Sentence(note)...), '\n')
	}
	b = flush(early, l.appendHeader(b))
	t.Rows.Len = firstLate
	for _, row := range t.Rows.all {
		b = flush(early, l.appendRow(b, row))
	}
	return content.Joined{First: early, Second: late}
}

// flush moves a buffer's bytes to the content.
func flush(to *content.Blocks, b []byte) []byte {
	_, _ = to.Write(b) // it never fails
	return b[:0]
}
