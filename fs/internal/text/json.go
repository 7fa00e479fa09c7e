package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/proffs/proffs/fs/internal/content"
)

// JSON returns {"notes": […], "rows": […]}, a row to a line, with keys in the order of the columns.
func (t Table) JSON() content.Content {
	b := []byte(`{"notes": [`)
	for i, note := range t.Notes {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = appendString(b, note)
	}
	b = append(t.appendAbout(append(b, "], "...)), `"rows": [`...)
	hasValue := slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == "value" })
	t.Columns = slices.Concat(t.Columns, t.JSONColumns)
	keys := make([][]byte, len(t.Columns)) // each with what is around it
	for i, column := range t.Columns {
		if i > 0 {
			keys[i] = []byte(", ")
		}
		keys[i] = append(appendString(keys[i], column.Name), ": "...)
	}
	out := new(content.Blocks)
	for n, row := range t.Rows.all {
		if n > 0 {
			b = append(b, ',')
		}
		b = appendCells(append(b, "\n{"...), row, t.Columns, keys)
		if t.Weighted {
			if !hasValue {
				b = strconv.AppendUint(append(b, `, "value": `...), row.Value, 10)
			}
			b = append(b, `, "path": `...)
			b = appendPath(b, row)
		}
		b = flush(out, append(b, '}'))
	}
	flush(out, append(b, "\n]}\n"...))
	return out
}

func appendPath(b []byte, row *Row) []byte {
	if row.Path != nil {
		if path := row.Path(); path != "" {
			return appendString(b, path)
		}
	}
	return append(b, "null"...)
}

func (t Table) appendAbout(b []byte) []byte {
	if len(t.About) == 0 {
		return b
	}
	b = append(b, `"view": {`...)
	for i, m := range t.About {
		if i > 0 {
			b = append(b, ", "...)
		}
		if b = append(appendString(b, m.Key), ": "...); m.Literal {
			b = append(b, m.Value...)
		} else {
			b = appendString(b, m.Value)
		}
	}
	return append(b, "}, "...)
}

func appendCells(b []byte, row *Row, columns []Column, keys [][]byte) []byte {
	for column := range row.numbers {
		b = row.numbers[column].appendTo(append(b, keys[column]...))
	}
	for i, cell := range row.Cells {
		column := len(row.numbers) + i
		if b = append(b, keys[column]...); columns[column].Numeric && row.Markers&Cell(i) == 0 {
			b = append(b, cell...)
		} else {
			b = appendString(b, cell)
		}
	}
	return b
}

// appendString differs from encoding/json in two ways: invalid UTF-8 stays readable as \ooo instead of becoming
// U+FFFD, and everything that acts on a terminal is escaped.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	if isPlain(s, ' ') && strings.IndexByte(s, '"') < 0 {
		return append(append(b, s...), '"')
	}
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', s[i])
		case r == utf8.RuneError && size == 1:
			b = fmt.Appendf(b, `\\%03o`, s[i])
		case Unprintable(r, size):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = append(b, s[i:i+size]...)
		}
		i += size
	}
	return append(b, '"')
}
