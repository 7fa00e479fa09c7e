package flame

import (
	"fmt"

	"github.com/proffs/proffs/fs/internal/svgtext"
)

// Rates makes a graph with a base compare rates, so that work which doubles everywhere shows.
type Rates struct {
	Unit      string
	Decimals  int
	Now, Base float64 // the value of each side that is a rate of 1
}

// scale turns each side's values into what is compared: shares, or rates. flame.js does the same with it.
type scale struct {
	Now      float64 `json:"now"` // divisors
	Base     float64 `json:"base"`
	Factor   float64 `json:"factor"` // for showing
	Decimals int     `json:"decimals"`
	Unit     string  `json:"unit"`
	Change   string  `json:"change"` // the unit of a difference
	noun     string
}

func newScale(total weight, rates *Rates) scale {
	if rates == nil {
		return scale{float64(max(total.value, 1)), float64(max(total.base, 1)), 100, 2, "%", " points", "shares"}
	}
	unit := " " + svgtext.Printable(rates.Unit)
	// A side that never ran has no samples to divide.
	return scale{max(rates.Now, 1e-9), max(rates.Base, 1e-9), 1, rates.Decimals, unit, unit, "rates"}
}

// measure returns w's share or rate in this profile and in the base.
func (s scale) measure(w weight) (now, base float64) {
	return float64(w.value) / s.Now, float64(w.base) / s.Base
}

// describe is the tooltip of a frame with a base.
func (s scale) describe(w weight) string {
	now, base := s.measure(w)
	return fmt.Sprintf("%+.*f%s: %.*f%s now, %.*f%s in the base",
		s.Decimals, s.Factor*(now-base), s.Change, s.Decimals, s.Factor*now, s.Unit, s.Decimals, s.Factor*base, s.Unit)
}
