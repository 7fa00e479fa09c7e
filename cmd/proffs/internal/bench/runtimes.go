package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

const withoutBPF = "bpf = 'off'"

// fixedWork is a program whose last argument is an amount of work, of about a millisecond a unit.
type fixedWork struct {
	name   string
	argv   []string
	option string // of the counter
	peer   func(pid int, window time.Duration) []string
}

// runtimes measures the cost of each runtime at 99 Hz, apart from the interrupt itself.
func runtimes(b *bench) {
	timing := must(ebpf.EnableStats(unix.BPF_STATS_RUN_TIME))
	defer timing.Close()
	script := func(name string) string { return workloads + "steady/steady." + name }
	b.row("\tthe daemon\tBPF\tthe peer's own time")
	for _, w := range []fixedWork{
		{name: "native, bpf=off", argv: []string{b.steady}, option: withoutBPF},
		{name: "native", argv: []string{b.steady}},
		{name: "Python", argv: []string{"/usr/bin/python3.11", script("py")}, peer: b.pySpy},
		{name: "Node", argv: []string{"node", script("js")}},
		{name: "Ruby", argv: []string{"/usr/bin/ruby3.1", script("rb")}, peer: b.rbSpy},
		{name: "PHP", argv: []string{"/usr/bin/php8.2", script("php")}},
	} {
		c := b.costOf(w)
		b.row("%s\t%.3f%%\t%.3f%%\t%s\t%s", w.name, c.daemon, c.bpf, c.peer, c.counts)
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

// cost is in percent of the program's CPU time.
type cost struct {
	daemon, bpf  float64
	peer, counts string
}

// costOf keeps every CPU busy with a copy of the program. The daemon watches them all, and then the peer one.
func (b *bench) costOf(w fixedWork) cost {
	copies, stop := loadAllCPUs(append(slices.Clip(w.argv), endless)...)
	defer stop()
	d := b.mount(defaultCounter(w.option))
	time.Sleep(scaled(b, warmUp/3))
	d.ctl("reset")
	daemonBefore, bpfBefore := d.cpu(), bpfOf(d.cmd.Process.Pid).runTime
	time.Sleep(scaled(b, window))
	daemon, bpf := d.cpu()-daemonBefore, bpfOf(d.cmd.Process.Pid).runTime-bpfBefore
	busy := d.number("value")
	c := cost{100 * float64(daemon) / busy, 100 * float64(bpf) / busy, "-", d.sampleCounts()}
	d.unmount()
	if pid := copies[0].Process.Pid; w.peer != nil {
		argv, before := w.peer(pid, scaled(b, window)), cpuTime(pid)
		spent := start(exec.Command(argv[0], argv[1:]...)).wait().cpu
		c.peer = fmt.Sprintf("%.2f%%", 100*spent.Seconds()/(cpuTime(pid)-before).Seconds())
	}
	return c
}
