package series

import "math"

// Scores are signed roots of a likelihood ratio. The simpler "difference over its deviation" cries wolf where
// only a sample or two are expected, as in most rows of a table.

// Count is some samples, and the exposure in which they were taken: with the same rate, twice the exposure gives twice as many.
type Count struct{ Samples, Exposure float64 }

// Z says by how many standard deviations a's rate is above b's. It is 0 where that is undefined.
func Z(a, b Count) float64 {
	if a.Exposure <= 0 || b.Exposure <= 0 {
		return 0
	}
	pooled := (a.Samples + b.Samples) / (a.Exposure + b.Exposure)
	return math.Copysign(math.Sqrt(deviance(a.Samples, pooled*a.Exposure)+deviance(b.Samples, pooled*b.Exposure)), a.Samples-pooled*a.Exposure)
}

// deviance is the square of the score of a Poisson count.
func deviance(seen, expected float64) float64 {
	if seen == 0 {
		return 2 * expected
	}
	return max(0, 2*(seen*math.Log(seen/expected)-(seen-expected)))
}
