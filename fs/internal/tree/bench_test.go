package tree

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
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
	wall := time.Since(start)
	time.Sleep(2 * time.Millisecond) // the kernel adds up another thread's time only at a tick, or when it stops running
	after := now()
	return cost{after.cpu - before.cpu, wall, after.allocated - before.allocated}
}

func cpuOf(c cost) time.Duration { return c.cpu }

func median(costs []cost, of func(cost) time.Duration) (milliseconds float64) {
	var times []time.Duration
	for _, c := range costs {
		times = append(times, of(c))
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// treeOf returns a tree whose default counter is what a function returns at each read.
func treeOf(samples func() view.View) *Tree {
	return over(&fake.Collector{Views: map[string]func() view.View{"default": samples}})
}

// readAll reads a file as cat does, and returns its length.
func readAll(b *testing.B, files *Tree, name string) (length int) {
	snapshot, err := open(files, root, name)
	if err != nil {
		b.Fatal(err)
	}
	for buffer := make([]byte, min(snapshot.Content.Size(), 128<<10)); length < snapshot.Content.Size(); {
		length += len(snapshot.Content.Slice(buffer, length))
	}
	return length
}

func benchmarkName(path string) string {
	return strings.ReplaceAll(strings.TrimPrefix(path, "under/inlined0/"), "/", "-")
}

// BenchmarkFirstRead reads each report whole, over a million samples with 100,000 distinct stacks and over ten times
// both. No read keeps anything for the next. The times are medians. Run it with -benchtime=5x.
func BenchmarkFirstRead(b *testing.B) {
	trees := [2]*Tree{treeOf(fakeview.NewHour(1e6).Unread), treeOf(fakeview.NewHour(1e7).Unread)}
	for _, name := range []string{
		"samples", "processes", "programs", "threads", "images", "methods", "methods.json", "functions", "cpus", "cgroups", "tiers", "timeline", "lines",
		"under/inlined0/callers", "under/inlined0/callees", "own/methods", "stacks", "flame.svg", "pprof",
	} {
		b.Run(benchmarkName(name), func(b *testing.B) {
			atBothSizes(b, func(size int) int { return readAll(b, trees[size], name) })
		})
	}
}

// BenchmarkSecondRead reads a report of a million samples, and again after 1% more have come.
func BenchmarkSecondRead(b *testing.B) {
	for _, name := range []string{"samples", "processes", "programs", "cgroups", "images", "methods", "head/20/methods", "process/cc/methods", "functions", "threads"} {
		b.Run(benchmarkName(name), func(b *testing.B) {
			var first, second []cost
			samples := fakeview.NewHour(1e6)
			unread, read := treeOf(samples.Unread), treeOf(samples.View)
			readAll(b, read, name)
			for b.Loop() {
				first = append(first, costOf(b, func() { readAll(b, unread, name) }))
				samples.Add(1e4)
				second = append(second, costOf(b, func() { readAll(b, read, name) }))
			}
			b.ReportMetric(median(first, cpuOf), "first-cpu-ms")
			b.ReportMetric(median(second, cpuOf), "second-cpu-ms")
			b.ReportMetric(median(second, cpuOf)/median(first, cpuOf), "ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkLargeRead gives the time and the memory of the largest reports, beside the memory of the samples. "deep" is
// 3,000 stacks of 1,000 frames from 3,000 addresses, and "recursive" the same from two. "wide" is
// 100,000 stacks of two frames, nearly each of another method. A comparison has half on each side.
func BenchmarkLargeRead(b *testing.B) {
	const halves = "last/30m/against/ago/30m/"
	for _, input := range []struct {
		name    string
		samples func() *fakeview.Live
	}{
		{"million", func() *fakeview.Live { return fakeview.NewHour(1e6) }},
		{"deep", func() *fakeview.Live { return fakeview.NewDeep(3000, 1000, 3000) }},
		{"wide", func() *fakeview.Live { return fakeview.NewDeep(100_000, 2, 500_000) }},
		{"recursive", func() *fakeview.Live { return fakeview.NewDeep(3000, 1000, 2) }},
	} {
		b.Run(input.name, func(b *testing.B) {
			samples := input.samples()
			files := treeOf(samples.Unread)
			for _, name := range []string{
				"methods", "methods.json", "own/methods", "under/space::Class::method0/callers", "functions", "lines", "stacks", "flame.svg", "pprof",
				halves + "methods", halves + "flame.svg",
			} {
				b.Run(benchmarkName(name), func(b *testing.B) {
					var costs []cost
					for b.Loop() {
						costs = append(costs, costOf(b, func() { readAll(b, files, name) }))
					}
					b.ReportMetric(median(costs, cpuOf), "cpu-ms")
					b.ReportMetric(float64(peakOf(func() { readAll(b, files, name) }))/1e6, "MB-peak")
					b.ReportMetric(float64(costs[0].allocated)/1e6, "MB-allocated")
					tables, _ := samples.View().Size()
					b.ReportMetric(float64(tables)/1e6, "MB-of-samples")
					b.ReportMetric(0, "ns/op")
				})
			}
		})
	}
}

// peakOf returns the most that some work adds to the live heap, by collecting without pause.
func peakOf(work func()) uint64 {
	live := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	var (
		done    atomic.Bool
		watcher sync.WaitGroup
	)
	before := live()
	peak := before
	watcher.Go(func() {
		for !done.Load() {
			peak = max(peak, live())
		}
	})
	work()
	done.Store(true)
	watcher.Wait()
	return peak - before
}

// atBothSizes takes turns, so that a machine's drift leaves the ratios alone.
func atBothSizes(b *testing.B, produce func(size int) (length int)) {
	var (
		costs  [2][]cost
		length [2]int
	)
	for b.Loop() {
		for size := range costs {
			costs[size] = append(costs[size], costOf(b, func() { length[size] = produce(size) }))
		}
	}
	for clock, of := range map[string]func(cost) time.Duration{
		"cpu": cpuOf, "wall": func(c cost) time.Duration { return c.wall },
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
