package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// daemon is a mounted proffs.
type daemon struct {
	cmd *exec.Cmd
	dir string
}

// mount starts a daemon with the given config, or with the defaults.
func (b *bench) mount(config string) *daemon { return b.mountAs("", config) }

// mountAs is mount with directories of a name's own, so that several daemons can run. A launcher comes before proffs on the
// command line, and ends with an exec.
func (b *bench) mountAs(name, config string, launcher ...string) *daemon {
	file := filepath.Join(b.dir, "proffs.toml")
	check(os.WriteFile(file, []byte(config), 0o600))
	d := &daemon{dir: filepath.Join(b.dir, "prof"+name)}
	argv := append(launcher, b.proffs, "mount", "-f", "--config", file, "--session-dir", b.sessions()+name, d.dir)
	d.cmd = exec.Command(argv[0], argv[1:]...)
	messages := bufio.NewScanner(must(d.cmd.StderrPipe()))
	check(d.cmd.Start())
	for last := ""; !strings.Contains(last, "msg=mounted"); last = messages.Text() {
		if !messages.Scan() {
			check(fmt.Errorf("proffs did not mount: %s", last))
		}
	}
	go func() {
		for messages.Scan() { // or a long run would fill the pipe
		}
	}()
	return d
}

func (b *bench) sessions() string { return filepath.Join(b.dir, "sessions") }

func defaultCounter(options ...string) string {
	return "[[counter]]\nname = 'default'\nevent = 'cpu-clock'\n" + strings.Join(options, "\n") + "\n"
}

func (d *daemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) read(name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(d.path(name)))))
}

func (d *daemon) number(name string) float64 { return must(strconv.ParseFloat(d.read(name), 64)) }

func (d *daemon) command(line string) error { return os.WriteFile(d.path("ctl"), []byte(line+"\n"), 0) }

func (d *daemon) ctl(line string) { check(d.command(line)) }

func (d *daemon) statusNumber(key string) float64 {
	_, rest, _ := strings.Cut(d.read("status"), "\n"+key+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return must(strconv.ParseFloat(value, 64))
}

// sampleCounts summarizes the default counter's status.
func (d *daemon) sampleCounts() string {
	var parts []string
	for _, key := range []string{"samples", "lost", "throttled", "unknown", "truncated"} {
		parts = append(parts, fmt.Sprintf("%.0f %s", d.statusNumber(key), key))
	}
	return strings.Join(parts, ", ")
}

func (d *daemon) cpu() time.Duration { return cpuTime(d.cmd.Process.Pid) }

// cpuTime reads a process's CPU clock, which counts nanoseconds; /proc/PID/stat counts only ticks.
func cpuTime(pid int) time.Duration {
	const schedulerClock = 2 // the kernel's CPUCLOCK_SCHED
	var spent unix.Timespec
	check(unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent))
	return time.Duration(spent.Nano())
}

// memoryMB returns VmRSS or its peak VmHWM, plus the perf rings and what BPF takes.
func (d *daemon) memoryMB(key string) float64 {
	pid := d.cmd.Process.Pid
	return fieldMB(procFile(pid, "status"), key) + ringsMB(pid) + bpfOf(pid).memoryMB
}

func (d *daemon) unmount() {
	d.ctl("reset") // so that nothing is saved
	check(d.cmd.Process.Signal(syscall.SIGTERM))
	check(d.cmd.Wait())
}
