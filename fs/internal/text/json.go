package text

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// JSON returns {"notes": […], "rows": […]}, a row to a line, with keys in the order of the columns.
func (t Table) JSON() []byte {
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
	head := len(b)
	for n, row := range t.Rows {
		if n > 0 {
			b = append(b, ',')
		}
		if n >= 64 && cap(b)-len(b) < 1024 { // by itself, append would copy a large table five times over
			b = slices.Grow(b, min((len(b)-head)/n*(len(t.Rows)-n)*9/8, 16*len(b)))
		}
		b = t.appendCells(append(b, "\n{"...), row)
		if t.Weighted {
			if !hasValue {
				b = append(append(b, `, "value": `...), Int(row.Value)...)
			}
			b = append(b, `, "path": `...)
			if row.Path == nil {
				b = append(b, "null"...)
			} else {
				b = appendString(b, row.Path())
			}
		}
		b = append(b, '}')
	}
	return append(b, "\n]}\n"...)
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

func (t Table) appendCells(b []byte, row Row) []byte {
	for i, cell := range row.Cells {
		if i > 0 {
			b = append(b, ", "...)
		}
		b = append(appendString(b, t.Columns[i].Name), ": "...)
		if t.Columns[i].Numeric && row.Markers&Cell(i) == 0 {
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
	if printableASCII(s) && !containsByteOf(s, `"\`) {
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
