package text

import (
	"math"
	"math/bits"
	"strconv"
)

// number is a cell whose length is known before it is written, so that its digits go straight to their place in a line.
type number struct {
	digits   uint64 // without the point
	decimals uint8
	negative bool
	isFloat  bool // digits has the bits of a float that is too large for it
}

func (n *number) float() string {
	return strconv.FormatFloat(math.Float64frombits(n.digits), 'f', int(n.decimals), 64)
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// setFixed rounds as strconv does, in far less time.
func (n *number) setFixed(x float64, decimals int) {
	scale := float64(powersOfTen[decimals])
	scaled := float64(math.Abs(x) * scale)
	if math.IsNaN(x) || scaled >= 1<<51 {
		n.digits, n.decimals, n.isFloat = math.Float64bits(x), uint8(decimals), true
		return
	}
	rounded := math.RoundToEven(scaled)
	if math.Abs(scaled-rounded) == 0.5 { // perhaps only because the product was rounded
		if lost := math.FMA(math.Abs(x), scale, -scaled); lost != 0 {
			rounded = scaled + math.Copysign(0.5, lost)
		}
	}
	n.digits, n.decimals, n.negative = uint64(int64(rounded)), uint8(decimals), x < 0 && rounded > 0
}

func (n *number) len() int {
	if n.isFloat {
		return len(n.float())
	}
	length := bits.Len64(n.digits) * 1233 >> 12 // about log10(2) for each bit: the digits, or one fewer
	if n.digits >= powersOfTen[length] {
		length++
	}
	if length = max(length, int(n.decimals)+1) + min(int(n.decimals), 1); n.negative {
		length++
	}
	return length
}

// put fills a cell of the number's length.
func (n *number) put(cell []byte) {
	if n.isFloat {
		copy(cell, n.float())
		return
	}
	digits, point := n.digits, len(cell)-1-int(n.decimals)
	for i := len(cell) - 1; i >= 0; i-- {
		if i == point && n.decimals > 0 {
			cell[i] = '.'
		} else {
			cell[i], digits = '0'+byte(digits%10), digits/10
		}
	}
	if n.negative {
		cell[0] = '-'
	}
}

func (n *number) appendTo(b []byte) []byte {
	start := len(b)
	b = appendSpaces(b, n.len())
	n.put(b[start:])
	return b
}
