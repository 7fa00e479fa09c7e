package flame

import (
	"fmt"
	"math"
	"strconv"

	"github.com/proffs/proffs/fs/internal/svgtext"
)

// Rates makes a graph with a base compare rates, so that work which doubles everywhere shows.
type Rates struct {
	Unit      string
	Decimals  int
	Now, Base float64 // the value of each side that is a rate of 1
}

// scale turns each side's values into what is compared, shares or rates, and into words. The script does the same with it.
type scale struct {
	Differential bool       `json:"differential"`
	Now          float64    `json:"now"` // divisors
	Base         float64    `json:"base"`
	Whole        float64    `json:"whole"`  // the sum of both sides' totals, once divided
	Factor       float64    `json:"factor"` // for showing
	Decimals     int        `json:"decimals"`
	Unit         string     `json:"unit"`
	Change       string     `json:"change"`    // the unit of a difference
	Multiples    []multiple `json:"multiples"` // of the values' unit, smallest first
	noun         string
}

type multiple struct {
	Size float64 `json:"size"`
	Name string  `json:"name"`
}

func multiplesOf(unit string) []multiple {
	switch unit {
	case "nanoseconds":
		return []multiple{{1, "ns"}, {1e3, "µs"}, {1e6, "ms"}, {1e9, "s"}}
	case "bytes":
		return []multiple{{1, "bytes"}, {1 << 10, "KiB"}, {1 << 20, "MiB"}, {1 << 30, "GiB"}, {1 << 40, "TiB"}}
	}
	return []multiple{{1, svgtext.Printable(unit)}}
}

func newScale(g Graph, total weight) scale {
	s := scale{Now: float64(max(total.value, 1)), Base: float64(max(total.base, 1)), Factor: 100, Decimals: 2, Unit: "%", Change: " points", noun: "shares"}
	if r := g.Rates; r != nil {
		unit := " " + svgtext.Printable(r.Unit)
		// A side that never ran has no samples to divide.
		s = scale{Now: max(r.Now, 1e-9), Base: max(r.Base, 1e-9), Factor: 1, Decimals: r.Decimals, Unit: unit, Change: unit, noun: "rates"}
	}
	now, base := s.measure(total)
	s.Differential, s.Whole, s.Multiples = g.Base != nil, now+base, multiplesOf(g.Unit)
	return s
}

// measure returns w's share or rate in this profile and in the base.
func (s *scale) measure(w weight) (now, base float64) {
	return float64(w.value) / s.Now, float64(w.base) / s.Base
}

// width returns w's part of the graph. It is the mean of both profiles, so that code which has gone can still be seen.
func (s *scale) width(w weight) float64 {
	now, base := s.measure(w)
	if now+base == 0 {
		return 0
	}
	return (now + base) / s.Whole
}

// amount writes a value in the largest multiple of its unit that it reaches.
func (s *scale) amount(value uint64) string {
	unit := s.Multiples[0]
	for _, m := range s.Multiples {
		if float64(value) >= m.Size {
			unit = m
		}
	}
	return strconv.FormatFloat(math.Round(float64(value)/unit.Size*100)/100, 'f', -1, 64) + " " + unit.Name
}

func samples(n uint64) string {
	if n == 1 {
		return "1 sample"
	}
	return fmt.Sprintf("%d samples", n)
}

// figures is the numbers in a tooltip.
func (s *scale) figures(w weight) string {
	now, base := s.measure(w)
	if !s.Differential {
		return fmt.Sprintf("%.2f%%, %s, %s", s.Factor*now, samples(w.samples), s.amount(w.value))
	}
	return fmt.Sprintf("%+.*f%s: %.*f%s now, %.*f%s in the base\n%s now, %s in the base",
		s.Decimals, s.Factor*(now-base), s.Change, s.Decimals, s.Factor*now, s.Unit, s.Decimals, s.Factor*base, s.Unit, s.amount(w.value), s.amount(w.base))
}
