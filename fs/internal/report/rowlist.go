package report

import (
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

// rowList is rows that are made only when they are asked for. A slice of them takes some hundred bytes for each, in small objects.
type rowList struct {
	len int
	// at appends the row's cells to an empty buffer, and leaves its path nil.
	at   func(i int, buffer []string) row
	path func(i int) string // "" if it has none
}

func listOf(rows []row) rowList {
	return rowList{
		len(rows),
		func(i int, buffer []string) row {
			return row{Weight: rows[i].Weight, cells: append(buffer, rows[i].cells...), other: rows[i].other}
		},
		func(i int) string { return rows[i].ownView() },
	}
}

// lines lays out some of the rows. numbers gets a line's position and its row's weight, and adds the cells that come first.
func (l rowList) lines(order []int32, numbers func(i int, w view.Weight, line *text.Row)) text.Rows {
	var current int
	path := func() string { return l.path(current) }
	return text.Rows{Len: len(order), Fill: func(i int, line *text.Row) {
		current = int(order[i])
		r := l.at(current, line.Cells)
		if line.Cells, line.Value, line.Path = r.cells, r.Value, path; r.other {
			line.Markers = text.Cell(len(r.cells) - 1)
		}
		numbers(i, r.Weight, line)
	}}
}
