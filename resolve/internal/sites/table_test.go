package sites

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestSiteTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, shift := range []int{0, 4, 12, 52} {
		var table Table
		model := map[uint64]*Site{}
		for range 5000 {
			offset := random.Uint64N(3000) << shift
			if table.Get(offset) != model[offset] {
				t.Fatalf("%#x has the wrong site", offset)
			}
			model[offset] = new(Site)
			table.Put(offset, model[offset])
		}
		if table.Len() != len(model) || !maps.Equal(maps.Collect(table.All()), model) {
			t.Errorf("it lists other sites than the %d put in", len(model))
		}
	}
}
