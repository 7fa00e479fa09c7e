package hotspot

import (
	"runtime"
	"slices"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

func TestNoWrongNameAfterEviction(t *testing.T) {
	t.Parallel()
	s := launchChurn(t, need.JDK(t, "21", "java"), "-XX:+UseG1GC")
	batches := 0
	traces := s.collectUntil(batch, func(traces []trace) bool {
		if batches++; batches%3 == 0 {
			s.source.(*source).jvm.evict(batches % 7 << 12)
		}
		return len(quietOf(traces)) >= 1500 && namesAJob(traces)
	})
	quiet := quietOf(traces)
	named := slices.DeleteFunc(slices.Clone(quiet), func(tr trace) bool { return slices.Contains(tr.methods(), code.Unknown) })
	if judgeChurn(s, traces); len(named) < len(quiet)*95/100 {
		t.Errorf("%d of %d quiet samples are named in full, want 95%%", len(named), len(quiet))
	}
}

// It runs alone, since it measures the heap.
func TestTrimFreesWhatBytesCounts(t *testing.T) {
	s := launch(t, need.JDK(t, "17", "java"), "Javac", "0", workloads, t.TempDir())
	s.collectUntil(batch, func([]trace) bool { return s.source.Bytes() > 3<<20 })
	measure := func() (counted, heap int) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // what a sync.Pool holds goes at the second
		runtime.ReadMemStats(&stats)
		return s.source.Bytes(), int(stats.HeapAlloc)
	}
	s.source.Refresh(s.maps, false)
	counted, heap := measure()
	const limit = 1 << 20
	dropped := len(s.source.(code.Trimmer).Trim(limit, code.Now()))
	left, heapLeft := measure()
	t.Logf("Bytes fell by %d to %d, and the heap by %d; %d names were dropped", counted-left, left, heap-heapLeft, dropped)
	if ratio := float64(heap-heapLeft) / float64(counted-left); left > limit*11/10 || left < limit/2 || dropped == 0 || ratio < 0.75 || ratio > 1.25 {
		t.Errorf("want about %d bytes left, and the two within a quarter of each other", limit)
	}
}
