package report

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/proffs/proffs/fs/internal/text"
)

// sortKey decides the order of nearly all rows, with no need to make them.
type sortKey struct {
	first, second uint64 // the larger come first
	name          string // its last cell
	number        uint64 // the cell before that, in a table where many rows have one name; otherwise 0
}

// ranking is some rows in order. Those with the same figures are sorted only when a reader comes to them: their names are
// then still in the CPU's cache when they are laid out, and head/ needs few of them.
type ranking struct {
	rows            rowList
	columns         []text.Column
	firsts, seconds []uint64 // by row; seconds is nil if all are 0
	order           []int32
	settled         int // so much of order is final

	ties  []tiedRow // scratch, as are the rest
	words []uint64
	x, y  row
}

type tiedRow struct {
	name   string
	number uint64
	row    int32
}

// ranked orders the rows that keep allows, or all if that is nil.
func (l rowList) ranked(columns []text.Column, keep func(i int) bool) *ranking {
	r := &ranking{rows: l, columns: columns, firsts: make([]uint64, l.len), order: make([]int32, 0, l.len)}
	for i := range l.len {
		if keep != nil && !keep(i) {
			continue
		}
		key := l.key(i)
		if r.firsts[i], r.order = key.first, append(r.order, int32(i)); key.second != 0 {
			if r.seconds == nil {
				r.seconds = make([]uint64, l.len)
			}
			r.seconds[i] = key.second
		}
	}
	if r.seconds != nil {
		r.order = largestFirst(r.order, r.seconds)
	}
	r.order = largestFirst(r.order, r.firsts)
	return r
}

// largestFirst is a stable radix sort of positions in values.
func largestFirst(order []int32, values []uint64) []int32 {
	var differing uint64
	for _, i := range order {
		differing |= values[i] ^ values[order[0]]
	}
	sorted := make([]int32, len(order))
	for differing != 0 {
		shift := bits.TrailingZeros64(differing)
		differing &^= 0xff << shift
		var next [256]int32
		for _, i := range order {
			next[^byte(values[i]>>shift)]++
		}
		var before int32
		for digit, count := range next {
			next[digit], before = before, before+count
		}
		for _, i := range order {
			at := &next[^byte(values[i]>>shift)]
			sorted[*at] = i
			*at++
		}
		order, sorted = sorted, order
	}
	return order
}

// at returns the row at a position.
func (r *ranking) at(position int) int {
	for r.settled <= position {
		rest, tied := r.order[r.settled:], 1
		for tied < len(rest) && r.areTied(rest[0], rest[tied]) {
			tied++
		}
		if r.settled += tied; tied > 1 {
			r.breakTie(rest[:tied])
		}
	}
	return int(r.order[position])
}

// all returns the whole order.
func (r *ranking) all() []int32 {
	if len(r.order) > 0 {
		r.at(len(r.order) - 1)
	}
	return r.order
}

func (r *ranking) areTied(a, b int32) bool {
	return r.firsts[a] == r.firsts[b] && (r.seconds == nil || r.seconds[a] == r.seconds[b])
}

// breakTie sorts words, each of which has the start of what tells a name from the others, and then its position in ties.
// It compares whole names only where those starts are the same.
func (r *ranking) breakTie(rows []int32) {
	r.ties, r.words = slices.Grow(r.ties[:0], len(rows)), slices.Grow(r.words[:0], len(rows))
	for _, row := range rows {
		key := r.rows.key(int(row))
		r.ties = append(r.ties, tiedRow{key.name, key.number, row})
	}
	common, numeric := r.ties[0].name, r.columns[len(r.columns)-1].Numeric
	for i := range r.ties {
		common = commonPrefix(common, r.ties[i].name)
	}
	position := uint64(1)<<bits.Len(uint(len(rows))) - 1 // a mask
	for i := range r.ties {
		var start [8]byte
		if !numeric {
			copy(start[:], r.ties[i].name[len(common):])
		}
		r.words = append(r.words, binary.BigEndian.Uint64(start[:])&^position|uint64(i))
	}
	slices.Sort(r.words)
	compare := func(x, y uint64) int {
		a, b := &r.ties[x&position], &r.ties[y&position]
		if order := cmp.Or(byCell(numeric, a.name, b.name), cmp.Compare(a.number, b.number)); order != 0 {
			return order
		}
		return r.byNames(int(a.row), int(b.row))
	}
	for from, to := 0, 1; to <= len(rows); to++ {
		if to == len(rows) || r.words[from]^r.words[to] > position {
			if to-from > 1 {
				slices.SortFunc(r.words[from:to], compare)
			}
			from = to
		}
	}
	for i, word := range r.words {
		rows[i] = r.ties[word&position].row
	}
}

func commonPrefix(a, b string) string {
	if strings.HasPrefix(b, a) {
		return a
	}
	n := 0
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// byNames orders rows by their last column, then the one before, and at last by path and by the cells that only JSON has, so
// that the order is fixed.
func (r *ranking) byNames(a, b int) int {
	r.x, r.y = r.rows.at(a, r.x.cells[:0]), r.rows.at(b, r.y.cells[:0])
	for i, column := range slices.Backward(r.columns) {
		if order := byCell(column.Numeric, r.x.cells[i], r.y.cells[i]); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(r.rows.path(a), r.rows.path(b)), slices.Compare(r.x.cells, r.y.cells))
}

func byCell(numeric bool, a, b string) int {
	if numeric && len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return strings.Compare(a, b)
}
