package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// soakFlags is how the scenario soak is run.
type soakFlags struct {
	length   time.Duration
	settings []int // of memory, in MiB
	inputs   string
	hz       int
}

// soak runs the daemon under a hard limit of 1.25 times its memory, and under every kind of load at once. It fails if the
// daemon dies, a table does not add up, or ctl takes over a second.
func soak(b *bench) {
	loads, week := b.soakLoads(), b.keptInput("past", b.simulateWeek)
	b.row("memory\tlimit\tpeak charged, less page cache\tpeak resident, with rings and BPF\tslowest ctl\treads\trefused\tsaves")
	for _, memory := range b.soak.settings {
		check(os.RemoveAll(b.sessions()))
		check(os.Mkdir(b.sessions(), 0o700))
		run("cp", "-r", "--reflink=auto", week, filepath.Join(b.sessions(), "past"))
		b.soakAt(memory, loads)
		check(b.out.Flush())
	}
}

// keptInput returns the path of an input that takes long to make, and makes it unless an earlier run has.
func (b *bench) keptInput(name string, makeAt func(path string)) string {
	path := filepath.Join(b.dir, name)
	if b.soak.inputs != "" {
		check(os.MkdirAll(b.soak.inputs, 0o700))
		path = filepath.Join(b.soak.inputs, name)
	}
	if _, err := os.Stat(path); err != nil {
		check(os.RemoveAll(path + ".new"))
		makeAt(path + ".new")
		check(os.Rename(path+".new", path))
	}
	return path
}

// soakLoads returns commands, each of which is run again and again.
func (b *bench) soakLoads() [][]string {
	compile := func(name string) string {
		run("gcc", "-O2", "-o", filepath.Join(b.dir, name), workloads+"native/"+name+".c")
		return filepath.Join(b.dir, name)
	}
	shell := func(script string, args ...string) []string { return append([]string{"bash", "-c", script}, args...) }
	builds := b.keptInput("builds", func(dir string) {
		check(os.Mkdir(dir, 0o700))
		b.makeLargeBuilds(dir)
	})
	b.java("Job000000") // the class that Churn copies
	return [][]string{
		shell(`for build in "$0"/*; do "$build" 3 || exit; done`, builds),
		shell(`"$0" file 20000 50 3000 && "$0" anon 20000 50 3000`, compile("mappings")),
		{compile("paths"), "5000", "1000", endless},
		shell(`for i in {1..200}; do ls / >/dev/null; done`),
		shell(`gcc -O2 -g -Wl,--build-id=uuid -o "$0" "$1" && "$0" 100 && rm "$0"`, filepath.Join(b.dir, "new"), workloads+"native/steady.c"),
		b.java("Churn", endless),
		append([]string{"node", "--expose-gc", "--allow-natives-syntax", workloads + "jit/shop.js"}, slices.Repeat([]string{"churn"}, 1000)...),
		{"/usr/bin/python3.11", workloads + "jit/shop.py", "churn"},
	}
}

// soakRun is the soak at one setting.
type soakRun struct {
	*daemon
	ctx  context.Context
	fail context.CancelCauseFunc
	work sync.WaitGroup

	mu           sync.Mutex // guards the rest
	reads, saves int
	refusals     map[string]int
}

func (b *bench) soakAt(memory int, loads [][]string) {
	cgroup, limit := memoryCgroupOf(b.dir), memory+memory/4
	cgroup.create(limit << 20)
	port, free := closedPort()
	defer free()
	config := fmt.Sprintf("memory = '%dM'\nretain = '30d'\nretain-bytes = '8G'\n%s[export]\nurl = 'http://127.0.0.1:%d'\n", memory, defaultCounter(fmt.Sprint("hz = ", b.soak.hz)), port)
	r := &soakRun{daemon: b.mountAs("", config, cgroup.launcher()...), refusals: map[string]int{}}
	began := time.Now()
	failed, fail := context.WithCancelCause(context.Background())
	ctx, stop := context.WithTimeout(failed, scaled(b, b.soak.length))
	defer stop()
	r.ctx, r.fail = ctx, fail

	for _, argv := range loads {
		r.repeat(0, func() error { return runUntil(ctx, argv) })
	}
	r.startReaders()
	var slowest time.Duration
	r.repeat(200*time.Millisecond, func() error {
		asked := time.Now()
		_, err := os.ReadFile(r.path("ctl"))
		read := time.Now()
		err = errors.Join(err, r.command("set history=1h"))
		slowest = max(slowest, read.Sub(asked), time.Since(read))
		return err
	})
	var charged float64
	r.repeat(20*time.Millisecond, func() error {
		charged = max(charged, cgroup.unreclaimableMB())
		return nil
	})
	r.work.Wait()
	if err := context.Cause(failed); err != nil {
		_ = r.cmd.Process.Signal(syscall.SIGTERM) // it may have been killed already
		_ = r.cmd.Wait()                          // its state says how it ended
		check(fmt.Errorf("at memory=%dM, after %v: %w\nthe daemon ended with: %v", memory, time.Since(began).Round(time.Second), err, r.cmd.ProcessState))
	}

	r.ctl("stop")
	check(r.addsUp("", tables...))
	refused := 0
	for _, count := range r.refusals {
		refused += count
	}
	b.row("%dM\t%dM\t%.0f MB\t%.0f MB\t%v\t%d\t%d\t%d", memory, limit, charged, r.memoryMB("VmHWM"), slowest.Round(time.Millisecond), r.reads, refused, r.saves)
	b.row("%s", r.sampleCounts())
	for _, refusal := range slices.Sorted(maps.Keys(r.refusals)) {
		b.row("%d times %s", r.refusals[refusal], refusal)
	}
	r.unmount()
	cgroup.remove()
	if slowest > time.Second {
		check(b.out.Flush())
		check(errors.New("ctl took over a second"))
	}
}

// closedPort holds a loopback port on which nothing listens.
func closedPort() (port int, free func()) {
	socket := must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	check(unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	return must(unix.Getsockname(socket)).(*unix.SockaddrInet4).Port, func() { check(unix.Close(socket)) }
}

// runUntil runs a command, and kills it and its children once ctx ends.
func runUntil(ctx context.Context, argv []string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%.200s: %w", cmd, err)
	}
	return nil
}

// repeat runs a step on a goroutine of its own until the soak ends. A refusal for lack of memory is counted, and any other
// error ends the soak.
func (r *soakRun) repeat(pause time.Duration, step func() error) {
	r.work.Go(func() {
		for ; r.ctx.Err() == nil; time.Sleep(pause) {
			if err := step(); errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EBUSY) {
				r.count(func() { r.refusals[strings.ReplaceAll(err.Error(), r.dir+"/", "")]++ })
			} else if err != nil {
				r.fail(err)
			}
		}
	})
}

func (r *soakRun) count(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

var tables = []string{"methods", "stacks", "functions", "lines", "processes", "programs", "threads", "images", "tiers", "cpus", "cgroups", "timeline"}

func (r *soakRun) startReaders() {
	const pause = 500 * time.Millisecond
	r.repeat(pause, func() error { return r.addsUp("", tables...) })
	r.repeat(pause, func() error {
		return r.readAll("flame.svg", "pprof", "methods.json", "own/flame.svg", "last/10s/against/ago/10s/flame.svg")
	})
	r.repeat(pause, func() error {
		return errors.Join(r.addsUp("past", "methods", "stacks", "programs"), r.readAll("past/flame.svg", "past/activity", "past/last/24h/spikes"))
	})
	r.repeat(pause, func() error {
		for _, line := range []string{"save all replace", "save recent replace view=last/10m"} {
			if err := r.command(line); err != nil && !errors.Is(err, syscall.ENOENT) { // at first no view has samples
				return err
			}
			r.count(func() { r.saves++ })
		}
		return errors.Join(r.addsUp("sessions/all", "methods", "stacks"), r.readAll("vs/all/flame.svg", "vs/all/methods"))
	})
}

func (r *soakRun) readAll(names ...string) (err error) {
	for i := 0; i < len(names) && err == nil && r.ctx.Err() == nil; i++ {
		err = r.open(names[i], func(file io.Reader) error {
			_, err := io.Copy(io.Discard, file)
			return err
		})
	}
	return err
}

func (r *soakRun) open(name string, read func(io.Reader) error) error {
	file, err := os.Open(r.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	r.count(func() { r.reads++ })
	return read(file)
}

// addsUp checks that each table of a view has at least the samples that the view had before, and at most those after.
func (r *soakRun) addsUp(view string, names ...string) error {
	before, err := r.total(view, "samples")
	for i := 0; i < len(names) && err == nil; i++ {
		var sum, after int
		if sum, err = r.total(view, names[i]); err != nil {
			break
		}
		if after, err = r.total(view, "samples"); err == nil && (sum < before || sum > after) {
			err = fmt.Errorf("%s adds up to %d, but samples was %d before and %d after", filepath.Join(view, names[i]), sum, before, after)
		}
		before = after
	}
	return err
}

// total adds up a file's samples, which are its first column, except in stacks.
func (r *soakRun) total(view, name string) (sum int, err error) {
	err = r.open(filepath.Join(view, name), func(file io.Reader) error {
		lines := bufio.NewScanner(file)
		for lines.Buffer(make([]byte, 1<<16), 16<<20); lines.Scan(); {
			line := strings.TrimSpace(lines.Text())
			cell, _, _ := strings.Cut(line, " ")
			if name == "stacks" {
				cell = line[strings.LastIndexByte(line, ' ')+1:]
			} else if cell == "#" {
				continue
			}
			samples, err := strconv.Atoi(cell)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			sum += samples
		}
		return lines.Err()
	})
	return sum, err
}
