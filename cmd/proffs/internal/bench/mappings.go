package main

import (
	"fmt"
	"path/filepath"
)

// manyMappings samples a process that makes executable mappings all the time, and then forks. The cost of a record should
// not grow with their number.
func manyMappings(b *bench) {
	binary := filepath.Join(b.dir, "mappings")
	run("gcc", "-O2", "-o", binary, workloads+"native/mappings.c")
	b.row("mappings\tthe daemon's CPU time\tpeak memory")
	for _, kind := range []string{"anon", "file"} {
		for _, count := range []int{200, 20000} {
			j := pausedJob(fmt.Sprint("exec ", binary, " ", kind, " ", scaled(b, count), " ", scaled(b, 50), " ", scaled(b, 3000)))
			d := b.mount(defaultCounter(fmt.Sprint("hz = ", comparedHz), "pid = "+j.pid()))
			before := d.cpu()
			j.run()
			counts := d.sampleCounts()
			b.row("%d %s\t%.2f s\t%.0f MB\t%s", scaled(b, count), kind, (d.cpu() - before).Seconds(), d.memoryMB("VmHWM"), counts)
			d.unmount()
		}
	}
}
