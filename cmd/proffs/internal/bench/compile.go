package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// compile runs two compilers at 999 Hz with whole stacks, under perf and then under proffs.
func compile(l *lab) {
	one := "g++ -O2 -c -o /dev/null " + workloads + "native/compile.cc"
	script := one + " & " + one + "; wait"

	record := l.perfRecord(holdJob(script), 999)
	report := run("perf", "report", "-i", l.perfData(), "--stdio", "--children", "--no-inline")
	perfFile := megabytes(l.perfData())
	check(os.Remove(l.perfData()))

	l.row("\tproffs\tperf\tratio\ttarget")
	compare := func(what, unit string, ours, theirs float64, target int) {
		l.row("%s\t%.3f %s\t%.3f %s\t1/%.0f\t1/%d", what, ours, unit, theirs, unit, theirs/ours, target)
	}
	var notes []string
	for _, inline := range []string{"on", "off"} {
		j := holdJob(script)
		d := l.mount(fmt.Sprintf("inline = '%s'\n", inline) + defaultCounter("hz = 999", "pid = "+j.pid()))
		j.finish()
		first := run("cat", d.path("methods"))
		cpu, peak := d.cpu(), d.memory("VmHWM")
		prefix := "inline=" + inline + ": "
		compare(prefix+"CPU, mount to report", "s", cpu.Seconds(), (record.cpu + report.cpu).Seconds(), 10)
		compare(prefix+"first cat methods", "s", first.wall.Seconds(), report.wall.Seconds(), 100)
		compare(prefix+"peak memory", "MB", peak, record.peakMB, 8)
		notes = append(notes, fmt.Sprintf("%s%s; %.1f%% of stacks reach main", prefix, d.health(),
			100*d.number("under/__libc_start_call_main/samples")/d.number("samples")))
		if inline == "on" {
			d.ctl("save compile replace")
			compare("saved file", "MB", megabytes(filepath.Join(l.sessions(), "compile.proffs")), perfFile, 300)
			saved := run(l.proffs, "cat", "--session-dir", l.sessions(), "compile/methods")
			notes = append(notes, fmt.Sprintf("methods of the saved session, with inlines: %.3f s (target: 1 s)", saved.wall.Seconds()))
		}
		d.unmount()
	}
	for _, note := range notes {
		l.row("%s", note)
	}
}
