package text

import (
	"math"
	"strconv"
)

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
			row = Row{Cells: row.Cells[:0], digits: row.digits[:0], ends: row.ends[:0]}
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

	digits []byte
	ends   []int // in digits, by column
}

// CellSet has bit N for Cells[N].
type CellSet uint32

// Cell returns the set of one cell.
func Cell(position int) CellSet { return 1 << position }

// AddInt fills the next of a row's first columns. Unlike Int, it leaves no garbage.
func (r *Row) AddInt(n uint64) { r.endNumber(strconv.AppendUint(r.digits, n, 10)) }

// AddFixed is AddInt for Fixed.
func (r *Row) AddFixed(x float64, decimals int) { r.endNumber(appendFixed(r.digits, x, decimals)) }

func (r *Row) endNumber(digits []byte) { r.digits, r.ends = digits, append(r.ends, len(digits)) }

// numbers yields the cells that come before Cells.
func (r *Row) numbers(yield func(column int, cell []byte) bool) {
	start := 0
	for column, end := range r.ends {
		if !yield(column, r.digits[start:end]) {
			return
		}
		start = end
	}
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
	return string(appendFixed(make([]byte, 0, 24), x, decimals))
}

// appendFixed rounds as strconv does, in a fifth of the time.
func appendFixed(b []byte, x float64, decimals int) []byte {
	scale := math.Pow10(decimals)
	scaled := float64(math.Abs(x) * scale)
	if math.IsNaN(x) || scaled >= 1<<51 {
		return strconv.AppendFloat(b, x, 'f', decimals, 64)
	}
	rounded := math.RoundToEven(scaled)
	if math.Abs(scaled-rounded) == 0.5 { // perhaps only because the product was rounded
		if lost := math.FMA(math.Abs(x), scale, -scaled); lost != 0 {
			rounded = scaled + math.Copysign(0.5, lost)
		}
	}
	if x < 0 && rounded > 0 {
		b = append(b, '-')
	}
	whole, unit := uint64(rounded), uint64(scale)
	if b = strconv.AppendUint(b, whole/unit, 10); decimals > 0 {
		point := len(b)
		b = strconv.AppendUint(b, unit+whole%unit, 10) // the leading 1 keeps the zeros after it
		b[point] = '.'
	}
	return b
}
