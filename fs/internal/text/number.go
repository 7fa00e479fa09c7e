package text

import (
	"math"
	"math/bits"
	"strconv"
)

// number is a cell whose length is known before it is written, so that its digits go straight to their place in a line.
type number struct {
	digits   uint64 // without the point
	decimals int
	negative bool
	text     string // in place of the rest, if digits cannot hold it
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// setFixed rounds as strconv does, in far less time.
func (n *number) setFixed(x float64, decimals int) {
	scale := float64(powersOfTen[decimals])
	scaled := float64(math.Abs(x) * scale)
	if math.IsNaN(x) || scaled >= 1<<51 {
		n.text = strconv.FormatFloat(x, 'f', decimals, 64)
		return
	}
	rounded := math.RoundToEven(scaled)
	if math.Abs(scaled-rounded) == 0.5 { // perhaps only because the product was rounded
		if lost := math.FMA(math.Abs(x), scale, -scaled); lost != 0 {
			rounded = scaled + math.Copysign(0.5, lost)
		}
	}
	n.digits, n.decimals, n.negative = uint64(int64(rounded)), decimals, x < 0 && rounded > 0
}

func (n *number) len() int {
	if n.text != "" {
		return len(n.text)
	}
	length := bits.Len64(n.digits) * 1233 >> 12 // about log10(2) for each bit: the digits, or one fewer
	if n.digits >= powersOfTen[length] {
		length++
	}
	if length = max(length, n.decimals+1) + min(n.decimals, 1); n.negative {
		length++
	}
	return length
}

// put fills a cell of the number's length.
func (n *number) put(cell []byte) {
	if n.text != "" {
		copy(cell, n.text)
		return
	}
	digits, point := n.digits, len(cell)-1-n.decimals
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
