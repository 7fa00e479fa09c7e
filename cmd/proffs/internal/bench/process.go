package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a running command whose cost is measured.
type process struct {
	cmd    *exec.Cmd
	stderr strings.Builder
}

// usage is what a process took.
type usage struct {
	cpu    time.Duration
	peakMB float64
}

func start(cmd *exec.Cmd) *process {
	p := &process{cmd: cmd}
	cmd.Stderr = &p.stderr
	check(cmd.Start())
	return p
}

// wait returns the usage of the process and its children. The kernel starts a child's peak RSS at its parent's, so
// this program must stay small while it measures others.
func (p *process) wait() usage {
	if err := p.cmd.Wait(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", p.cmd, err, &p.stderr))
	}
	state := p.cmd.ProcessState
	return usage{state.UserTime() + state.SystemTime(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

// run runs a command and discards its output.
func run(argv ...string) { start(exec.Command(argv[0], argv[1:]...)).wait() }

// job is a shell script that starts paused. A profiler attaches by PID, so its own cost is measured apart.
type job struct {
	*process
	stdin   io.WriteCloser // closing it resumes the script
	output  strings.Builder
	control *job // an unprofiled copy that runs at the same time, or nil

	ended time.Time
	cpu   time.Duration
}

func pausedJob(script string) *job {
	j, cmd := &job{}, exec.Command("sh", "-c", "read go; "+script)
	j.stdin, cmd.Stdout = must(cmd.StdinPipe()), &j.output
	j.process = start(cmd)
	return j
}

func (j *job) pid() string { return strconv.Itoa(j.cmd.Process.Pid) }

// run resumes the job and waits for its end.
func (j *job) run() {
	check(j.stdin.Close())
	if j.control != nil {
		j.control.run()
	}
	j.cpu = j.wait().cpu
	j.ended = time.Now()
}

func procFile(pid int, name string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))))
}

// fieldMB parses the first "KEY: N kB" line of a file of /proc.
func fieldMB(text, key string) float64 {
	_, rest, _ := strings.Cut(text, "\n"+key+":")
	kilobytes, _, _ := strings.Cut(rest, "kB")
	return must(strconv.ParseFloat(strings.TrimSpace(kilobytes), 64)) / 1024
}

// ringsMB returns the part of a process's perf rings that its RSS leaves out. Rings are always in memory, but recent
// kernels do not count them as resident.
func ringsMB(pid int) (total float64) {
	for _, mapping := range strings.Split(procFile(pid, "smaps"), "[perf_event]")[1:] {
		total += fieldMB(mapping, "Size") - fieldMB(mapping, "Rss")
	}
	return total
}

// bpfUsage is what a process's BPF maps and programs take in the kernel.
type bpfUsage struct {
	memoryMB float64
	runTime  time.Duration // while the kernel is asked to measure it
}

var bpfObject = regexp.MustCompile(`memlock:\s+(\d+)\n((?:map|prog)_id:\s+\d+)\n(?:run_time_ns:\s+(\d+))?`)

func bpfOf(pid int) (total bpfUsage) {
	seen := map[string]bool{} // one may be open twice
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))) {
		info, _ := os.ReadFile(file) // it may have been closed since
		if match := bpfObject.FindStringSubmatch(string(info)); match != nil && !seen[match[2]] {
			seen[match[2]] = true
			total.memoryMB += must(strconv.ParseFloat(match[1], 64)) / (1 << 20)
			total.runTime += time.Duration(must(strconv.Atoi("0" + match[3])))
		}
	}
	return total
}

func fileMB(path string) float64 { return float64(must(os.Stat(path)).Size()) / (1 << 20) }
