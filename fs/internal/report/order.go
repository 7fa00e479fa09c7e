package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proffs/proffs/fs/internal/text"
)

// byNames orders rows by their last column, then the one before, and at last by path, so that the order is fixed.
func (l rowList) byNames(columns []text.Column) func(a, b int32) int {
	var x, y row
	return func(a, b int32) int {
		x, y = l.at(int(a), x.cells[:0]), l.at(int(b), y.cells[:0])
		for i := len(columns) - 1; i >= 0; i-- {
			if order := byCell(columns[i], x.cells[i], y.cells[i]); order != 0 {
				return order
			}
		}
		return cmp.Compare(l.path(int(a)), l.path(int(b)))
	}
}

func byCell(column text.Column, a, b string) int {
	if column.Numeric && len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}

// sortKey decides the order of nearly all rows, with no need to make them.
type sortKey struct {
	first, second uint64 // the larger come first
	name          string // its last cell
	row           int32
}

// inOrder returns the rows of some keys.
func (l rowList) inOrder(keys []sortKey, columns []text.Column) []int32 {
	byNames, last := l.byNames(columns), columns[len(columns)-1]
	order := make([]int32, len(keys))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int {
		a, b := &keys[i], &keys[j]
		switch {
		case a.first != b.first:
			return cmp.Compare(b.first, a.first)
		case a.second != b.second:
			return cmp.Compare(b.second, a.second)
		}
		if order := byCell(last, a.name, b.name); order != 0 {
			return order
		}
		return byNames(a.row, b.row)
	})
	for i, key := range order {
		order[i] = keys[key].row
	}
	return order
}

// heaviestFirst returns the positions of the rows, by value and then by names.
func (l rowList) heaviestFirst(columns []text.Column) []int32 {
	keys := make([]sortKey, l.len)
	var r row
	for i := range keys {
		r = l.at(i, r.cells[:0])
		keys[i] = sortKey{first: r.Value, name: r.cells[len(columns)-1], row: int32(i)}
	}
	return l.inOrder(keys, columns)
}
