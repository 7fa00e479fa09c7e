package tree

import (
	"bytes"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/fs/testdata/fake"
)

// cost is what some work took. Its CPU time is the whole process's, so the garbage collector's too.
type cost struct {
	cpu, wall time.Duration
	allocated uint64
}

func costOf(b *testing.B, work func()) cost {
	now := func() cost {
		var cpu unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &cpu); err != nil {
			b.Fatal(err)
		}
		allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(allocated)
		return cost{cpu: time.Duration(cpu.Nano()), allocated: allocated[0].Value.Uint64()}
	}
	// As for a read after a pause, no freed page is at hand, and the CPU's caches hold something else.
	debug.FreeOSMemory()
	before, start := now(), time.Now()
	work()
	wall, after := time.Since(start), now()
	return cost{after.cpu - before.cpu, wall, after.allocated - before.allocated}
}

func median(costs []cost, of func(cost) time.Duration) (milliseconds float64) {
	var times []time.Duration
	for _, c := range costs {
		times = append(times, of(c))
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkFirstRead reads each report whole, over a million samples with 100,000 distinct stacks and over ten times
// both. No read keeps anything for the next. The times are medians, and "copy" only copies the bytes of stacks.
// Run it with -benchtime=5x.
func BenchmarkFirstRead(b *testing.B) {
	trees := [2]*Tree{over(fake.With(fakeview.Hour(1e6))), over(fake.With(fakeview.Hour(1e7)))}
	read := func(b *testing.B, size int, name string) []byte {
		content, err := trees[size].ReadFile(name)
		if err != nil {
			b.Fatal(err)
		}
		return content
	}
	for _, name := range []string{
		"samples", "processes", "programs", "threads", "images", "methods", "methods.json", "functions", "cpus", "cgroups", "tiers", "timeline", "lines",
		"under/inlined0/callers", "under/inlined0/callees", "own/methods", "stacks", "flame.svg", "pprof",
	} {
		b.Run(strings.ReplaceAll(strings.TrimPrefix(name, "under/inlined0/"), "/", "-"), func(b *testing.B) {
			atBothSizes(b, func(size int) []byte { return read(b, size, name) })
		})
	}
	b.Run("copy", func(b *testing.B) {
		stacks := [2][]byte{read(b, 0, "stacks"), read(b, 1, "stacks")}
		atBothSizes(b, func(size int) []byte { return bytes.Clone(stacks[size]) })
	})
}

// atBothSizes takes turns, so that a machine's drift leaves the ratios alone.
func atBothSizes(b *testing.B, produce func(size int) []byte) {
	var (
		costs  [2][]cost
		length [2]int
	)
	for b.Loop() {
		for size := range costs {
			costs[size] = append(costs[size], costOf(b, func() { length[size] = len(produce(size)) }))
		}
	}
	for clock, of := range map[string]func(cost) time.Duration{
		"cpu": func(c cost) time.Duration { return c.cpu }, "wall": func(c cost) time.Duration { return c.wall },
	} {
		small, large := median(costs[0], of), median(costs[1], of)
		b.ReportMetric(small, clock+"-ms/1M")
		b.ReportMetric(large, clock+"-ms/10M")
		b.ReportMetric(large/small, clock+"-ratio")
	}
	b.ReportMetric(float64(costs[0][0].allocated)/1e6, "MB-allocated/1M")
	b.ReportMetric(float64(length[0])/1e6, "MB-read/1M")
	b.ReportMetric(0, "ns/op")
}
