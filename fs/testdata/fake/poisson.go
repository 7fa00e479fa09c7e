package fake

import (
	"math"
	"math/rand/v2"
)

// Poisson returns how many samples some work gets, if it gets so many on average.
func Poisson(random *rand.Rand, mean float64) (n uint64) {
	if mean > 50 {
		return uint64(max(0, math.Round(mean+math.Sqrt(mean)*random.NormFloat64())))
	}
	for passed := random.ExpFloat64(); passed < mean; passed += random.ExpFloat64() {
		n++
	}
	return n
}
