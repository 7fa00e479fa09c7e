package main

import (
	"fmt"
	"path/filepath"
	"slices"
)

// interrupt measures the time that sampling at 99 Hz takes from a program. That is far less than two runs of any work
// differ by, so the program measures its own pauses, and those of a run with no profiler are taken off.
func interrupt(b *bench) {
	binary := filepath.Join(b.dir, "pauses")
	run("gcc", "-O2", "-o", binary, workloads+"native/pauses.c")
	paused := func(option string) float64 {
		j := pausedJob(fmt.Sprint("exec taskset -c 0 ", binary, " ", scaled(b, 1500)))
		if option != "" {
			d := b.mount(defaultCounter("pid = "+j.pid(), option))
			defer d.unmount()
		}
		j.run()
		return j.printedNumber()
	}
	options := []string{"stacks = 'fp'", "bpf = 'on'", withoutBPF}
	added := make([][]float64, len(options))
	for range scaled(b, 9) {
		unprofiled := paused("")
		for i, option := range options {
			added[i] = append(added[i], paused(option)-unprofiled)
		}
	}
	for i, option := range options {
		b.row("%s\t%.2f%%\tfrom %.2f%% to %.2f%%", option, median(added[i]), slices.Min(added[i]), slices.Max(added[i]))
	}
}
