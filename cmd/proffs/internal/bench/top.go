package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// top measures `proffs top` as it starts, on a terminal of 160 by 50, while both cores are busy.
func top(b *bench) {
	b.row("\tstacks\tthe load's samples in view\trefreshes\ttop\tthe daemon's part\tin all\tthe daemon's own\tperf top")
	b.watch("native", []string{b.steady, endless}, 0, b.withPerf)
	// perf has no names for a JVM's code.
	b.watch("JVM, javac in a loop", b.java("Javac", endless, workloads+"java", b.dir), time.Minute, false)
}

// watch takes the daemon's part from two daemons that sample the same load, of which top reads one. To stand for a mount
// that has long been on, they first sample at ten times the rate, and fold the older half.
func (b *bench) watch(name string, argv []string, filling time.Duration, withPerf bool) {
	config := "history = '30s'\n" + defaultCounter("hz = 999")
	watched, control := b.mountAs("watched", config), b.mountAs("control", config)
	defer watched.unmount()
	defer control.unmount()
	load, stop := loadAllCPUs(argv...)
	defer stop()
	time.Sleep(scaled(b, filling))
	stacks := 0
	for _, d := range []*daemon{control, watched} {
		check(os.WriteFile(d.path("counters/default/ctl"), []byte("set hz=99\n"), 0))
		d.ctl("set history=1h")
		stacks = strings.Count(d.read("stacks"), "\n") + 1
	}
	ours := onTerminal(b.proffs, "top", watched.dir)
	defer ours.end()
	pids := []int{ours.Process.Pid, watched.cmd.Process.Pid, control.cmd.Process.Pid}
	if withPerf {
		var loadPIDs []string
		for _, cmd := range load {
			loadPIDs = append(loadPIDs, strconv.Itoa(cmd.Process.Pid))
		}
		peer := onTerminal("perf", "top", "-e", "cpu-clock", "-F", "99", "-d", "1", "--call-graph", "dwarf", "-p", strings.Join(loadPIDs, ","))
		defer peer.end()
		pids = append(pids, peer.Process.Pid)
	}
	time.Sleep(scaled(b, warmUp))
	drawn := ours.screens.Load()
	used := percentOfCore(pids, scaled(b, 2*window)) // long enough for several garbage collections
	peer := "-"
	if withPerf {
		peer = fmt.Sprintf("%.2f%%", used[3])
	}
	refreshes := ours.screens.Load() - drawn
	b.row("%s\t%d\t%s\t%d\t%.2f%%\t%.2f%%\t%.2f%%\t%.2f%%\t%s",
		name, stacks, watched.read("last/5s/process/"+filepath.Base(argv[0])+"/samples"), refreshes, used[0], used[1]-used[2], used[0]+used[1]-used[2], used[2], peer)
}

func percentOfCore(pids []int, during time.Duration) []float64 {
	used := make([]float64, len(pids))
	for i, pid := range pids {
		used[i] = cpuTime(pid).Seconds()
	}
	time.Sleep(during)
	for i, pid := range pids {
		used[i] = 100 * (cpuTime(pid).Seconds() - used[i]) / during.Seconds()
	}
	return used
}

// interactive is a command on a pseudo-terminal, whose output is dropped.
type interactive struct {
	*exec.Cmd
	screens atomic.Int64 // bursts of output
}

func onTerminal(argv ...string) *interactive {
	master := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	fd := int(master.Fd())
	check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 160, Row: 50}))
	slave := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(fd, unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	defer slave.Close()
	c := &interactive{Cmd: exec.Command(argv[0], argv[1:]...)}
	c.Stdin, c.Stdout, c.Stderr, c.Env = slave, slave, slave, append(os.Environ(), "TERM=xterm-256color", "LC_ALL=C.UTF-8")
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(c.Start())
	go func() {
		defer master.Close()
		buffer := make([]byte, 1<<16)
		for last := (time.Time{}); ; last = time.Now() {
			if _, err := master.Read(buffer); err != nil {
				return
			} else if time.Since(last) > time.Second/4 {
				c.screens.Add(1)
			}
		}
	}()
	return c
}

// end fails if the command has ended by itself, as it would then have cost nothing.
func (c *interactive) end() {
	check(c.Process.Kill())
	if err := c.Wait(); c.ProcessState.Exited() {
		check(fmt.Errorf("%s ended early: %w", c, err))
	}
}
