package main

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

const (
	warmUp = 15 * time.Second
	window = 30 * time.Second
	// javacWarmUp is long enough for a JVM to compile most of javac.
	javacWarmUp = 150 * time.Second
	// endless is an argument that keeps a workload running until it is killed.
	endless = "1000000000"
)

// idle measures the daemon at its defaults on an idle machine, soon after its start and once it has settled. The second window
// is long enough to hold one of the collections that Go forces.
func idle(b *bench) {
	const settled, forcedCollectionPause = 150 * time.Second, 2 * time.Minute
	d := b.mount("")
	defer d.unmount()
	began := time.Now()
	for _, w := range []struct{ from, length time.Duration }{{warmUp, window}, {settled, forcedCollectionPause + warmUp}} {
		from, length := scaled(b, w.from), scaled(b, w.length)
		time.Sleep(time.Until(began.Add(from)))
		before := d.cpu()
		time.Sleep(length)
		b.row("from %v, for %v\t%.3f%% of a core\t%.1f MB", from, length, 100*(d.cpu()-before).Seconds()/length.Seconds(), d.memoryMB("VmRSS"))
	}
	b.row("%.1f MB of rings and %.1f MB of BPF; %s", ringsMB(d.cmd.Process.Pid), bpfOf(d.cmd.Process.Pid).memoryMB, d.sampleCounts())
}

// loadAllCPUs runs a copy of a command for each CPU, until stop is called.
func loadAllCPUs(argv ...string) (cmds []*exec.Cmd, stop func()) {
	for range runtime.NumCPU() {
		cmd := exec.Command(argv[0], argv[1:]...)
		check(cmd.Start())
		cmds = append(cmds, cmd)
	}
	return cmds, func() {
		for _, cmd := range cmds {
			check(cmd.Process.Kill())
			_ = cmd.Wait() // the error is the kill
		}
	}
}

// busy measures the daemon under programs that repeat a few stacks.
func busy(b *bench) {
	b.underLoad("native", []string{b.steady, endless}, warmUp)
	b.underLoad("JVM, a few hot methods", b.java("Split", endless), warmUp)
}

// javac measures the daemon under JVMs in which nearly every stack is deep and new.
func javac(b *bench) {
	b.underLoad("JVM, javac in a loop", b.java("Javac", endless, workloads+"java", b.dir), warmUp, javacWarmUp)
}

// java compiles a workload and returns the command that runs it.
func (b *bench) java(class string, args ...string) []string {
	classes := filepath.Join(b.dir, "classes")
	run("javac", "-d", classes, workloads+"java/"+class+".java", workloads+"java/Lifetime.java")
	return append([]string{"java", "-cp", classes, class}, args...)
}

// underLoad prints the daemon's share of the sampled CPU time, at its defaults, for a window at each offset from the
// start of the load. The sampling interrupts are charged to the load, not the daemon; slowdown measures those.
func (b *bench) underLoad(name string, argv []string, offsets ...time.Duration) {
	d := b.mount("")
	defer d.unmount()
	_, stop := loadAllCPUs(argv...)
	began := time.Now()
	defer stop()
	for _, offset := range offsets {
		time.Sleep(time.Until(began.Add(scaled(b, offset))))
		d.ctl("reset")
		before := d.cpu()
		time.Sleep(scaled(b, window))
		spent := d.cpu() - before
		b.row("%s, from %v\t%.3f%% of the busy CPU time\t%.0f MB\t%s",
			name, scaled(b, offset), 100*float64(spent)/d.number("value"), d.memoryMB("VmRSS"), d.sampleCounts())
	}
}

// flood samples every CPU at 10,000 Hz for a minute, while four readers loop.
func flood(b *bench) {
	d := b.mount(defaultCounter("hz = 10000"))
	defer d.unmount()
	_, stop := loadAllCPUs(b.steady, endless)
	var readers sync.WaitGroup
	reads, end := make([]int, 4), time.Now().Add(scaled(b, time.Minute))
	for i, file := range []string{"methods", "processes", "stacks", "last/5s/methods"} {
		readers.Go(func() {
			for ; time.Now().Before(end); reads[i]++ {
				d.read(file)
			}
		})
	}
	readers.Wait()
	stop()
	b.row("%s", d.sampleCounts())
	for line := range strings.Lines(d.read("tiers")) {
		if strings.Contains(line, "were lost") {
			b.row("%s", strings.TrimSpace(line))
		}
	}
	b.row("reads: %v; peak memory %.0f MB, with %.0f MB of rings", reads, d.memoryMB("VmHWM"), ringsMB(d.cmd.Process.Pid))
}
