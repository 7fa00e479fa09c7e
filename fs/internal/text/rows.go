package text

import "strconv"

// Rows is the lines of a table. A short table adds them. A long one sets Len and Fill, so that each exists only while it is
// laid out.
type Rows struct {
	Len   int
	Fill  func(i int, empty *Row) // it may be asked for a row more than once
	added []Row
}

// Add appends a row.
func (r *Rows) Add(row Row) { r.added, r.Len = append(r.added, row), r.Len+1 }

// all reuses the row.
func (r *Rows) all(yield func(int, *Row) bool) {
	var row Row
	for i := range r.Len {
		if r.Fill == nil {
			row = r.added[i]
		} else {
			row.Cells, row.numbers, row.Value, row.Path, row.Markers = row.Cells[:0], row.numbers[:0], 0, nil, 0
			r.Fill(i, &row)
		}
		if !yield(i, &row) {
			return
		}
	}
}

// Row is one line of a table.
type Row struct {
	Cells []string // those after the numbers of AddInt and AddFixed
	Value uint64
	Path  func() string // to the row's own view; nil or "" if it has none
	// Markers is the cells of numeric columns that hold a marker such as [other], which JSON must quote.
	Markers CellSet

	numbers []number
}

// CellSet has bit N for Cells[N].
type CellSet uint32

// Cell returns the set of one cell.
func Cell(position int) CellSet { return 1 << position }

// AddInt fills the next of a row's first columns. Unlike Int, it leaves no garbage.
func (r *Row) AddInt(n uint64) { r.numbers = append(r.numbers, number{digits: n}) }

// AddFixed is AddInt for Fixed.
func (r *Row) AddFixed(x float64, decimals int) {
	r.numbers = append(r.numbers, number{})
	r.numbers[len(r.numbers)-1].setFixed(x, decimals)
}

// Int formats a cell.
func Int[T ~int | ~int32 | ~int64 | ~uint32 | ~uint64](n T) string {
	if n < 0 {
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatUint(uint64(n), 10)
}

// Decimal formats a cell with two decimals.
func Decimal(x float64) string { return Fixed(x, 2) }

// Fixed formats a cell with a few decimals, and never as -0.
func Fixed(x float64, decimals int) string {
	var n number
	n.setFixed(x, decimals)
	return string(n.appendTo(make([]byte, 0, 32)))
}
