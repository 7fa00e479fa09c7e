package memory

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
)

// pagesLeft is a sink's view of mappings.
type pagesLeft map[ingest.BlockID]float64

func (l pagesLeft) Reduced(_ *procs.Process, id ingest.BlockID, part float64) { l[id] *= part }

func TestMappingsAgainstAModelOfPages(t *testing.T) {
	page, process := wholePages(1), new(procs.Process)
	for seed := range uint64(50) {
		random, left := rand.New(rand.NewPCG(seed, 0)), pagesLeft{}
		m := newMappings(left)
		var owners [64]ingest.BlockID
		for at := range perf.Time(100) {
			first, count := random.Uint64N(48), 1+random.Uint64N(16)
			var id ingest.BlockID
			if bytes := count*page - random.Uint64N(page); random.IntN(2) == 0 {
				id = m.add(process, at, first*page, bytes)
				left[id] = float64(count)
			} else {
				m.unmap(process, at, first*page, bytes)
			}
			for i := range count {
				owners[first+i] = id
			}
			want := pagesLeft{}
			for _, id := range owners {
				want[id]++
			}
			for id, got := range left {
				if math.Abs(got-want[id]) > 1e-6 {
					t.Fatalf("seed %d, step %d: %v pages are left of a mapping, want %v", seed, at, got, want[id])
				}
			}
		}
	}
}

func TestALostOrLateUnmapEndsOnlyEarlierMappings(t *testing.T) {
	page, process, left := wholePages(1), new(procs.Process), pagesLeft{}
	m := newMappings(left)
	early, late := m.add(process, 10, 0, page), m.add(process, 30, page, page)
	left[early], left[late] = 1, 1
	m.unmap(process, 20, page, page)
	if m.tidy(20); left[early] != 0 || left[late] != 1 {
		t.Errorf("left: %v of the early one, and %v of the late one", left[early], left[late])
	}
}
