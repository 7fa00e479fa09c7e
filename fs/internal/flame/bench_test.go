package flame

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/testdata/fakeview"
)

// BenchmarkGraph makes large graphs, opens each in Chromium, and clicks through it. The browser's times are from the
// start of a load or a click until the picture is drawn. All times are medians. Run it with -benchtime=5x.
func BenchmarkGraph(b *testing.B) {
	ctx := startBrowser(b)
	open(ctx, b, render(b, shop())) // the browser's own start is not measured
	for _, c := range []struct {
		name  string
		graph func() Graph
	}{
		{"random", func() Graph { return Graph{Unit: "nanoseconds", Side: Side{View: fakeview.Hour(1e6)}} }},
		{"service", func() Graph { return graph(serviceStacks(1, 125_000)...) }},
		{"deep", func() Graph { return graph(deepStacks(1, 3000, 1000)...) }},
		{"deep-differential", func() Graph { return against(graph(deepStacks(1, 3000, 1000)...), deepStacks(2, 3000, 1000)...) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			g, figures := c.graph(), map[string][]float64{}
			note := func(unit string, figure float64) { figures[unit] = append(figures[unit], figure) }
			for b.Loop() {
				var before, after runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&before)
				start := cpuTime(b)
				svg := render(b, g)
				note("cpu-ms", (cpuTime(b)-start).Seconds()*1000)
				runtime.ReadMemStats(&after)
				note("MB-allocated", float64(after.TotalAlloc-before.TotalAlloc)/1e6)
				note("MB", float64(len(svg))/1e6)
				page := open(ctx, b, svg)
				note("open-ms", page.opened)
				note("slowest-click-ms", page.slowestClick())
			}
			for unit, all := range figures {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2], unit)
			}
			stacks := 0
			for call := range newProfile(g).All {
				stacks += min(len(call.Ends), 1)
			}
			b.ReportMetric(float64(stacks), "stacks")
			b.ReportMetric(0, "ns/op")
			b.Log(parse(b, render(b, g)).header("note"))
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var cpu unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &cpu); err != nil {
		b.Fatal(err)
	}
	return time.Duration(cpu.Nano())
}

func (b tab) slowestClick() (slowest float64) {
	measure := func(act func()) {
		start := run(b, chromedp.Evaluate[float64]("performance.now()"))
		act()
		slowest = max(slowest, b.awaitPaint()-start)
	}
	measure(func() { b.click("document.querySelectorAll('#frames rect')[3]") })
	for _, id := range []string{"around", "reversed", "thread", "down", "all", "fold"} {
		measure(func() { b.press(id) })
	}
	measure(func() { b.search("1") })
	return slowest
}
