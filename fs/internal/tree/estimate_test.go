package tree

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// longNames returns samples of methods whose names take 16 KiB each, and hardly compress.
func longNames(count int) view.View {
	random, samples := rand.New(rand.NewPCG(1, 1)), make([]fakeview.Sample, count)
	for i := range samples {
		name := make([]byte, 16<<10)
		for j := range name {
			name[j] = byte('!' + random.IntN('~'-'!'))
		}
		samples[i] = fakeview.Sample{Count: 1, Stack: []fakeview.Frame{{Image: "/bin/a", Method: string(name), Tier: view.Native}}}
	}
	return fakeview.New(samples, 0, time.Second)
}

// The fixed part of the estimate would hide all but a huge input, so this compares how the two grow.
func TestTheEstimateGrowsWithTheNamesAsPprofDoes(t *testing.T) {
	var held, estimated [2]int
	for i, count := range []int{300, 500} {
		v := longNames(count)
		snapshot, err := open(treeOf(func() view.View { return v }), root, "pprof")
		if err != nil {
			t.Fatal(err)
		}
		tables, _ := v.Size()
		held[i], estimated[i] = snapshot.Content.Held(), workingBytes(v)-tables
	}
	if held[1] > estimated[1] || held[1]-held[0] > estimated[1]-estimated[0] {
		t.Errorf("pprof holds %d bytes, and is estimated at %d", held, estimated)
	}
}
