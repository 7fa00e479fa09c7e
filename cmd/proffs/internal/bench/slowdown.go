package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// slowdown compares the CPU time of fixed work under a profiler with that of an unprofiled copy. The two share one CPU,
// so a change in the machine's speed affects both alike.
func slowdown(b *bench) {
	type profiler struct {
		name    string
		profile func(*job)
	}
	var samples, lost float64
	profilers := []profiler{
		{"no profiler", (*job).run},
		{"proffs", func(j *job) {
			d := b.mount(defaultCounter(fmt.Sprint("hz = ", comparedHz), "pid = "+j.pid()))
			j.run()
			samples, lost = samples+d.statusNumber("samples"), lost+d.statusNumber("lost")
			d.unmount()
		}},
	}
	if b.withPerf {
		profilers = append(profilers, profiler{"perf record", func(j *job) {
			perfRecord(j, nil, "-o", b.perfData())
			check(os.Remove(b.perfData())) // or the kernel would write it to disk during a later run
		}})
	}
	script := fmt.Sprint("exec taskset -c 0 ", b.steady, " ", scaled(b, 6000))
	percent := make([][]float64, len(profilers))
	for range scaled(b, 10) {
		for i, p := range profilers {
			j := pausedJob(script)
			j.control = pausedJob(script)
			p.profile(j)
			percent[i] = append(percent[i], 100*(j.printedNumber()/j.control.printedNumber()-1))
		}
	}
	for i, p := range profilers {
		b.row("%s\t%+.1f%%\tfrom %+.1f%% to %+.1f%%", p.name, median(percent[i]), slices.Min(percent[i]), slices.Max(percent[i]))
	}
	b.row("proffs took %.0f samples and lost %.0f", samples, lost)
}

// printedNumber returns a job's whole output, such as the CPU time of steady.c.
func (j *job) printedNumber() float64 {
	return must(strconv.ParseFloat(strings.TrimSpace(j.output.String()), 64))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
