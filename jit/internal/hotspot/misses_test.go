package hotspot

import (
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

func TestLookupsMayWaitOnlyWhileFewSamplesMiss(t *testing.T) {
	const second = code.Time(time.Second)
	j := missBudget{opened: 100 * second}
	expect := func(at code.Time, mayDefer bool, why string) {
		t.Helper()
		if j.mayDefer(at) != mayDefer {
			t.Errorf("mayDefer is %v %s", !mayDefer, why)
		}
	}
	expect(104*second, false, "during the warm-up")
	expect(106*second, true, "after the warm-up")
	for range 200 {
		j.miss(200 * second)
	}
	expect(200*second, true, "after one late sample of many frames")
	for i := range code.Time(1000) {
		j.miss(200*second + i)
	}
	expect(225*second, false, "soon after many late samples")
	expect(231*second, true, "half a minute after them")
}
