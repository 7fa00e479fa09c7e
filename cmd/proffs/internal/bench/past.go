package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// keeping runs a daemon that keeps the past beside one that does not, on the same load.
func keeping(b *bench) {
	with, without := b.mountAs("-with", ""), b.mountAs("-without", "retain = '0'")
	defer with.unmount()
	defer without.unmount()
	length := scaled(b, 2*window)
	compare := func(name string, argv ...string) {
		if argv != nil {
			_, stop := loadAllCPUs(argv...)
			defer stop()
		}
		time.Sleep(scaled(b, warmUp))
		cpuWith, cpuWithout, before := with.cpu(), without.cpu(), with.written()
		time.Sleep(length)
		cpuWith, cpuWithout = with.cpu()-cpuWith, without.cpu()-cpuWithout
		after, days := with.written(), length.Hours()/24
		b.row("%s\t%v\t%v\t%+.1f%%\t%.1f MB\t%.1f MB", name, cpuWith.Round(time.Millisecond/10), cpuWithout.Round(time.Millisecond/10),
			100*(cpuWith.Seconds()/cpuWithout.Seconds()-1), (after.bytes-before.bytes)/days/1e6, (after.pages-before.pages)/days/1e6)
	}
	b.row("\tCPU\twith retain=0\t\twritten a day\tin whole pages")
	compare("idle")
	compare("native", b.steady, endless)
	compare("javac", b.java("Javac", endless, workloads+"java", b.dir)...)
}

// written is in bytes.
type written struct{ bytes, pages float64 }

func (d *daemon) written() (w written) {
	for line := range strings.Lines(procFile(d.cmd.Process.Pid, "io")) {
		_, _ = fmt.Sscanf(line, "wchar: %f", &w.bytes)
		_, _ = fmt.Sscanf(line, "write_bytes: %f", &w.pages)
	}
	return w
}

// simulateWeek makes a past whose stacks are made of javac's.
func (b *bench) simulateWeek(dir string) {
	compilers, stop := loadAllCPUs(b.java("Javac", endless, workloads+"java", b.dir)...)
	time.Sleep(2 * warmUp)
	var pids []string
	for _, c := range compilers {
		pids = append(pids, fmt.Sprint(c.Process.Pid))
	}
	d := b.mount("memory = '2G'\nretain = '0'\n" + defaultCounter("hz = 999", "pid = ["+strings.Join(pids, ", ")+"]"))
	for d.number("samples") < 60_000 {
		time.Sleep(time.Second)
	}
	d.ctl("save javac")
	stop()
	d.unmount()
	b.row("%s", strings.TrimSpace(string(must(exec.Command("go", "run", "./collector/testdata/pastweek",
		filepath.Join(b.sessions(), "javac.proffs"), dir).Output()))))
}

// week reads a simulated week.
func week(b *bench) {
	b.simulateWeek(filepath.Join(b.sessions(), "past"))
	began := time.Now()
	d := b.mount("retain = '8d'\n" + defaultCounter("paused = true"))
	defer d.unmount()
	status := d.read("past/status")
	b.row("mount, and read past/status\t%v\t%s", time.Since(began).Round(time.Millisecond), strings.ReplaceAll(status, "\n", ", "))
	for _, age := range []struct {
		name string
		ago  time.Duration
	}{{"seconds", 2 * time.Hour}, {"minutes", 24 * time.Hour}, {"hours", 6 * 24 * time.Hour}} {
		var paths []string
		for i := range time.Duration(15) {
			from := began.Add(-age.ago - i*617*time.Second).Unix()
			paths = append(paths, fmt.Sprintf("past/time/%d-%d/methods", from, from+600))
		}
		d.timeReads(b, "methods, 10 minutes where there are "+age.name, paths...)
	}
	for _, path := range []string{"past/methods", "past/last/24h/methods", "past/last/24h/spikes", "past/activity"} {
		d.timeReads(b, path, path, path, path)
	}
	b.row("peak memory\t%.0f MB", d.memoryMB("VmHWM"))
}

func (d *daemon) timeReads(b *bench, name string, paths ...string) {
	var times []float64
	for _, path := range paths {
		began := time.Now()
		d.read(path)
		times = append(times, 1000*time.Since(began).Seconds())
	}
	b.row("%s\t%.0f ms\tat most %.0f ms", name, median(times), slices.Max(times))
}
