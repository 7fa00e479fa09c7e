package text

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestFixedRoundsAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	values := []float64{0, 0.005, 0.125, 0.375, 0.5, 2.5, 1.005, 99.995, 1e-300, 1 << 51, 1e300, math.Inf(1), math.NaN()}
	for range 5000 {
		tie := (float64(random.IntN(1e6)) + 0.5) / math.Pow10(random.IntN(4))
		values = append(values, tie, math.Nextafter(tie, 0), math.Nextafter(tie, 1e9), math.Exp(50*random.Float64()-10))
	}
	for _, x := range values {
		for decimals := range 4 {
			for _, x := range []float64{x, -x} {
				want := strconv.FormatFloat(x, 'f', decimals, 64)
				if strings.Trim(want, "-0.") == "" {
					want = strings.TrimPrefix(want, "-")
				}
				if got := Fixed(x, decimals); got != want {
					t.Fatalf("%v with %d decimals is %s, want %s", x, decimals, got, want)
				}
			}
		}
	}
}
