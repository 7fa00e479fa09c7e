package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	warmUp = 15 * time.Second
	window = 30 * time.Second
)

// idle leaves the default counter on with nothing to do.
func idle(l *lab) {
	d := l.mount("")
	defer d.unmount()
	time.Sleep(warmUp)
	before := d.cpu()
	time.Sleep(window)
	l.row("CPU\t%.3f%% of a core\ttarget 0.05%%", 100*(d.cpu()-before).Seconds()/window.Seconds())
	l.row("resident\t%.1f MB\ttarget 30 MB", d.memory("VmRSS"))
	l.row("%s", d.health())
}

// spinners keeps every core busy with a command until stop is called.
func spinners(copies int, argv ...string) (stop func()) {
	var cmds []*exec.Cmd
	for range copies {
		cmd := exec.Command(argv[0], argv[1:]...)
		check(cmd.Start())
		cmds = append(cmds, cmd)
	}
	return func() {
		for _, cmd := range cmds {
			check(cmd.Process.Kill())
			_ = cmd.Wait() // it reports the kill
		}
	}
}

const forEver = "1000000000"

// busy measures the daemon's share of a machine whose cores are all busy, at the defaults.
func busy(l *lab) {
	classes := filepath.Join(l.dir, "classes")
	run("javac", "-d", classes, workloads+"java/Javac.java", workloads+"java/Lifetime.java")
	for _, load := range []struct {
		name, target string
		argv         []string
	}{
		{"native", "0.3%", []string{l.steady, forEver}},
		{"JVM, javac in a loop", "0.6%", []string{"java", "-cp", classes, "Javac", forEver, workloads + "java", l.dir}},
	} {
		d := l.mount("")
		stop := spinners(runtime.NumCPU(), load.argv...)
		time.Sleep(warmUp)
		d.ctl("reset")
		before := d.cpu()
		time.Sleep(window)
		spent := d.cpu() - before
		stop()
		l.row("%s\t%.3f%% of the busy CPU time\ttarget %s\t%s", load.name, 100*float64(spent)/d.number("value"), load.target, d.health())
		d.unmount()
	}
}

// flood samples every core at 10,000 Hz for a minute, while four readers loop.
func flood(l *lab) {
	d := l.mount(defaultCounter("hz = 10000"))
	defer d.unmount()
	stop := spinners(runtime.NumCPU(), l.steady, forEver)
	var readers sync.WaitGroup
	reads, end := make([]int, 4), time.Now().Add(time.Minute)
	for i, report := range []string{"methods", "processes", "stacks", "last/5s/methods"} {
		readers.Go(func() {
			for ; time.Now().Before(end); reads[i]++ {
				d.read(report)
			}
		})
	}
	readers.Wait()
	stop()
	l.row("%s; target: none lost", d.health())
	l.row("reads: %v; peak memory %.0f MB", reads, d.memory("VmHWM"))
}

// slowdown times fixed work alone, under perf and under proffs, in turns so that drift falls on all three.
func slowdown(l *lab) {
	const rounds, hz = 10, 999
	var alone, perf, proffs []float64
	timed := func(profile func(*job)) float64 {
		j := holdJob("exec " + l.steady + " 4000")
		profile(j)
		return must(strconv.ParseFloat(strings.TrimSpace(j.output.String()), 64))
	}
	health := ""
	for range rounds {
		alone = append(alone, timed(func(j *job) { j.finish() }))
		perf = append(perf, timed(func(j *job) { l.perfRecord(j, hz) }))
		proffs = append(proffs, timed(func(j *job) {
			d := l.mount(defaultCounter(fmt.Sprint("hz = ", hz), "pid = "+j.pid()))
			j.finish()
			health = d.health()
			d.unmount()
		}))
	}
	base := median(alone)
	l.row("alone\t%.3f s of CPU\tfrom %.3f to %.3f s", base/1e6, slices.Min(alone)/1e6, slices.Max(alone)/1e6)
	l.row("perf record\t%+.1f%%", 100*(median(perf)/base-1))
	l.row("proffs\t%+.1f%%\ttarget: within a point of perf; last run: %s", 100*(median(proffs)/base-1), health)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
