package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// fixedWork is a program whose last argument is an amount of work, of about a millisecond a unit.
type fixedWork struct {
	name   string
	argv   []string
	option string // of the counter
	peer   func(pid int, window time.Duration) []string
}

// runtimes measures the whole cost of each runtime at 99 Hz: the daemon's CPU time, and the time added to the program.
func runtimes(b *bench) {
	script := func(name string) string { return workloads + "steady/steady." + name }
	b.row("\tthe daemon\tadded to the program\tboth\tthe peer's own time")
	for _, w := range []fixedWork{
		{name: "native, bpf=off", argv: []string{b.steady}, option: "bpf = 'off'"},
		{name: "native", argv: []string{b.steady}},
		{name: "Python", argv: []string{"/usr/bin/python3.11", script("py")}, peer: b.pySpy},
		{name: "Node", argv: []string{"node", script("js")}},
		{name: "Ruby", argv: []string{"/usr/bin/ruby3.1", script("rb")}, peer: b.rbSpy},
		{name: "PHP", argv: []string{"/usr/bin/php8.2", script("php")}},
	} {
		daemon, peer, counts := b.ownTimes(w)
		added := b.addedPercent(w)
		b.row("%s\t%.2f%%\t%+.2f%% (%+.2f%% to %+.2f%%)\t%.2f%%\t%s\t%s",
			w.name, daemon, median(added), slices.Min(added), slices.Max(added), daemon+median(added), peer, counts)
	}
}

// The peers do not stop the program, which is their cheapest way, and give no native frames.

func (b *bench) pySpy(pid int, window time.Duration) []string {
	return append([]string{tool("py-spy")}, b.spyArguments("--output", "raw", pid, window)...)
}

func (b *bench) rbSpy(pid int, window time.Duration) []string {
	return slices.Concat([]string{tool("rbspy")}, b.spyArguments("--file", "collapsed", pid, window), []string{"--silent", "--raw-file", "/dev/null"})
}

func (b *bench) spyArguments(outputFlag, format string, pid int, window time.Duration) []string {
	return []string{
		"record", "--nonblocking", "--rate", "99", "--pid", strconv.Itoa(pid), "--duration", fmt.Sprint(window.Seconds()),
		"--format", format, outputFlag, b.reportFile(),
	}
}

// tool is where `make bench` has installed a program.
func tool(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("PROFFS_TEST_TOOLS"), "/var/cache/proffs-test"), name, "bin", name)
}

// ownTimes has the daemon, at its defaults, and then the peer watch one busy copy of the program. It returns their CPU
// time in percent of the program's.
func (b *bench) ownTimes(w fixedWork) (daemon float64, peer, counts string) {
	load := exec.Command(w.argv[0], slices.Concat(w.argv[1:], []string{endless})...)
	check(load.Start())
	defer kill(load)
	window := scaled(b, window)
	percentOfLoad := func(spend func() time.Duration) float64 {
		before := cpuTime(load.Process.Pid)
		spent := spend()
		return 100 * spent.Seconds() / (cpuTime(load.Process.Pid) - before).Seconds()
	}
	d := b.mount(defaultCounter(w.option))
	time.Sleep(scaled(b, warmUp/3))
	d.ctl("reset")
	daemon = percentOfLoad(func() time.Duration {
		before := d.cpu()
		time.Sleep(window)
		return d.cpu() - before
	})
	peer, counts = "-", d.sampleCounts()
	d.unmount()
	if w.peer != nil {
		argv := w.peer(load.Process.Pid, window)
		peer = fmt.Sprintf("%.2f%%", percentOfLoad(func() time.Duration { return start(exec.Command(argv[0], argv[1:]...)).wait().cpu }))
	}
	return daemon, peer, counts
}

// addedPercent works as slowdown does. At 99 Hz the added time is less than two runs differ by, so it samples a
// hundred times as often and scales the result down.
func (b *bench) addedPercent(w fixedWork) (percent []float64) {
	const factor = 100
	script := fmt.Sprint("exec taskset -c 0 ", strings.Join(w.argv, " "), " ", scaled(b, 1000))
	for range scaled(b, 5) {
		j := pausedJob(script)
		j.control = pausedJob(script)
		d := b.mount(defaultCounter(fmt.Sprint("hz = ", 99*factor), "pid = "+j.pid(), w.option))
		j.run()
		perSample := (j.cpu - j.control.cpu).Seconds() / d.number("samples")
		percent = append(percent, 100*99*perSample)
		d.unmount()
	}
	return percent
}
