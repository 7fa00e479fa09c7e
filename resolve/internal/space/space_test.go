package space

import (
	"math/rand/v2"
	"testing"

	"github.com/proffs/proffs/resolve/internal/images"
)

func TestSpaceMatchesAPageTable(t *testing.T) {
	type page struct {
		image  *images.Image
		offset uint64
	}
	const pages = 64
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var spaces []Space
		var models [][pages]page
		var s Space
		var model [pages]page
		for range 30 {
			start := random.Uint64N(pages)
			m := Mapping{Start: start, End: start + 1 + random.Uint64N(min(pages-start, 20)), Offset: random.Uint64N(99), Image: &images.Image{}}
			for at := m.Start; at < m.End; at++ {
				model[at] = page{m.Image, m.Offset + at - m.Start}
			}
			s = s.With(m)
			spaces, models = append(spaces, s), append(models, model)
		}
		// Earlier spaces are checked last, as waiting samples still use them.
		for i, s := range spaces {
			for at, want := range models[i] {
				var got page
				if m := s.Find(uint64(at)); m != nil {
					got = page{m.Image, m.Offset + uint64(at) - m.Start}
				}
				if got != want {
					t.Fatalf("seed %d, after mmap %d: page %d is %v, want %v", seed, i, at, got, want)
				}
			}
		}
	}
}
