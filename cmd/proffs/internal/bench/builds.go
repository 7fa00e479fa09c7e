package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// makeLargeBuilds makes four builds of a program with 500,000 functions.
func (b *bench) makeLargeBuilds(dir string) (builds []string) {
	for i := range 4 {
		builds = append(builds, filepath.Join(dir, fmt.Sprint("build", i)))
	}
	run(append([]string{"go", "run", "./" + workloads + "native/manyfuncs", "-functions", fmt.Sprint(scaled(b, 500_000))}, builds...)...)
	return builds
}

// largeBuilds runs them one after another, under the least memory.
func largeBuilds(b *bench) {
	builds := b.makeLargeBuilds(b.dir)
	seconds := fmt.Sprint(" ", float64(scaled(b, 3000))/1000, ";")
	j := pausedJob(strings.Join(builds, seconds) + seconds)
	d := b.mount("memory = '64M'\n" + defaultCounter(fmt.Sprint("hz = ", comparedHz), "pid = "+j.pid()))
	defer d.unmount()
	j.run()
	samples := d.number("samples")
	b.row("peak memory\t%.0f MB, with %.0f MB of rings", d.memoryMB("VmHWM"), ringsMB(d.cmd.Process.Pid))
	b.row("CPU time\t%.2f s", d.cpu().Seconds())
	b.row("stacks that reach main\t%.1f%%", 100*d.number("under/main/samples")/samples)
	b.row("%s", d.sampleCounts())
}
