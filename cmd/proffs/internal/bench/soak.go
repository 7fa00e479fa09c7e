package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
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

// soak runs a daemon for each setting of memory, under a hard limit of 1.25 times that, and under every kind of load at once.
// It fails if one dies, a table does not add up, ctl takes over a second, or many samples lack their names or callers.
func soak(b *bench) {
	loads, week := b.soakLoads(), b.keptInput("past", b.simulateWeek)
	runtime.GOMAXPROCS(16) // so that no reader here delays the timing of ctl
	port, free := closedPort()
	defer free()
	var runs []*soakRun
	for _, memory := range b.soak.settings {
		runs = append(runs, b.newSoakRun(memory, week, port))
	}
	ctx, stop := context.WithTimeout(context.Background(), scaled(b, b.soak.length))
	defer stop()
	var loaded, watched sync.WaitGroup
	for _, argv := range loads {
		loaded.Go(func() {
			for ctx.Err() == nil {
				check(runUntil(ctx, argv))
			}
		})
	}
	for _, r := range runs {
		watched.Go(func() { r.watch(ctx) })
	}
	watched.Wait()
	stop()
	loaded.Wait()
	b.row("memory\tlimit\tpeak charged, less page cache\tpeak resident, with rings and BPF\tslowest ctl\treads\trefused\tsaves")
	var failures error
	for _, r := range runs {
		failures = errors.Join(failures, r.finish(b))
	}
	check(b.out.Flush())
	check(failures)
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
