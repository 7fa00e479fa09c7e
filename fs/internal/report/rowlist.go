package report

import (
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

// rowList is rows that are made only when they are asked for. A slice of them takes some hundred bytes for each, in small objects.
type rowList struct {
	len int
	key func(i int) sortKey
	// at appends the row's cells to an empty buffer, and leaves its path nil.
	at   func(i int, buffer []string) row
	path func(i int) string // "" if it has none
}

func listOf(rows []row) rowList {
	return rowList{
		len(rows),
		func(i int) sortKey { return sortKey{first: rows[i].Value, name: rows[i].cells[len(rows[i].cells)-1]} },
		func(i int, buffer []string) row {
			return row{Weight: rows[i].Weight, cells: append(buffer, rows[i].cells...), other: rows[i].other}
		},
		func(i int) string { return rows[i].ownView() },
	}
}

// lines lays out the rows. numbers gets a row and its weight, and adds the cells that come first.
func (r *ranking) lines(numbers func(i int, w view.Weight, line *text.Row)) text.Rows {
	var current int
	path := func() string { return r.rows.path(current) }
	return text.Rows{Len: len(r.order), Fill: func(position int, line *text.Row) {
		current = r.at(position)
		made := r.rows.at(current, line.Cells)
		if line.Cells, line.Value, line.Path = made.cells, made.Value, path; made.other {
			line.Markers = text.Cell(len(made.cells) - 1)
		}
		numbers(current, made.Weight, line)
	}}
}
