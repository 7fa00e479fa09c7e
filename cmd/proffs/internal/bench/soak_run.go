package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	ctlLimit = time.Second
	// unnamedLimit is the share of the samples that may be [unknown], and likewise [truncated]. The stripped programs make 2%.
	unnamedLimit = 0.05
)

// soakRun is one daemon of the soak, and its readers.
type soakRun struct {
	*daemon
	memory, limit int // in MiB
	cgroup        memoryCgroup

	ctx       context.Context
	cancel    context.CancelFunc
	work      sync.WaitGroup
	slowest   time.Duration
	chargedMB float64

	mu           sync.Mutex // guards the rest
	failure      error      // the first
	reads, saves int
	refusals     map[string]int
}

func (b *bench) newSoakRun(memory int, week string, port int) *soakRun {
	r := &soakRun{memory: memory, limit: memory + memory/4, cgroup: memoryCgroupOf(b.dir, memory), refusals: map[string]int{}}
	r.cgroup.create(r.limit << 20)
	own, name := *b, strconv.Itoa(memory)
	own.proffs = filepath.Join(b.dir, "proffs"+name) // so that its pages are charged to this cgroup, as they are to a service
	run("cp", b.proffs, own.proffs)
	check(os.Mkdir(b.sessions()+name, 0o700))
	run("cp", "-r", "--reflink=auto", week, filepath.Join(b.sessions()+name, "past"))
	unix.Sync() // or the daemon's first page faults would wait behind that copy
	uncache(own.proffs)
	config := fmt.Sprintf("memory = '%dM'\nretain = '30d'\nretain-bytes = '8G'\n%s[export]\nurl = 'http://127.0.0.1:%d'\n", memory, defaultCounter(fmt.Sprint("hz = ", b.soak.hz)), port)
	r.daemon = own.mountAs(name, config, r.cgroup.launcher()...)
	return r
}

// watch reads from the daemon and times its ctl, until ctx ends or something fails.
func (r *soakRun) watch(ctx context.Context) {
	began := time.Now()
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.startReaders()
	r.repeat(200*time.Millisecond, func() error {
		asked := time.Now()
		_, err := os.ReadFile(r.path("ctl"))
		read := time.Now()
		err = errors.Join(err, r.command("set history=1h"))
		took := max(read.Sub(asked), time.Since(read))
		if r.slowest = max(r.slowest, took); took > ctlLimit {
			log.Printf("at memory=%dM, after %v: ctl took %v", r.memory, asked.Sub(began).Round(time.Second), took.Round(time.Millisecond))
		}
		return err
	})
	r.repeat(20*time.Millisecond, func() error {
		r.chargedMB = max(r.chargedMB, r.cgroup.unreclaimableMB())
		return nil
	})
	r.work.Wait()
	if r.failure != nil {
		log.Printf("at memory=%dM, after %v: %v", r.memory, time.Since(began).Round(time.Second), r.failure)
	}
}

// finish prints the figures, and ends the daemon.
func (r *soakRun) finish(b *bench) error {
	defer r.cgroup.remove()
	if r.failure != nil {
		_ = r.cmd.Process.Signal(syscall.SIGTERM) // it may have been killed already
		_ = r.cmd.Wait()                          // its state says how it ended
		return fmt.Errorf("at memory=%dM: %w; the daemon ended with: %v", r.memory, r.failure, r.cmd.ProcessState)
	}
	defer r.unmount()
	r.ctl("stop")
	err := r.addsUp("", tables...)
	refused := 0
	for _, count := range r.refusals {
		refused += count
	}
	b.row("%dM\t%dM\t%.0f MB\t%.0f MB\t%v\t%d\t%d\t%d\t%s, %s", r.memory, r.limit, r.chargedMB, r.memoryMB("VmHWM"), r.slowest.Round(time.Millisecond),
		r.reads, refused, r.saves, r.sampleCounts(), r.unkept())
	for _, refusal := range slices.Sorted(maps.Keys(r.refusals)) {
		log.Printf("at memory=%dM, %d times: %s", r.memory, r.refusals[refusal], refusal)
	}
	if r.slowest > ctlLimit {
		err = errors.Join(err, fmt.Errorf("at memory=%dM, ctl took over %v", r.memory, ctlLimit))
	}
	for _, kind := range []string{"unknown", "truncated"} {
		if share := r.statusNumber(kind) / r.statusNumber("samples"); share > unnamedLimit {
			err = errors.Join(err, fmt.Errorf("at memory=%dM, %.0f%% of the samples are [%s]", r.memory, 100*share, kind))
		}
	}
	return err
}

// unkept says how many samples the past has given up.
func (r *soakRun) unkept() string {
	_, rest, _ := strings.Cut(r.read("past/status"), "\nunkept ")
	count, _, _ := strings.Cut(rest, "\n")
	return count + " not in the past"
}

// repeat runs a step on a goroutine of its own until the soak ends. A refusal for lack of memory is counted, and any other
// error ends the soak.
func (r *soakRun) repeat(pause time.Duration, step func() error) {
	r.work.Go(func() {
		for ; r.ctx.Err() == nil; time.Sleep(pause) {
			if err := step(); errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EBUSY) {
				r.count(func() { r.refusals[strings.ReplaceAll(err.Error(), r.dir+"/", "")]++ })
			} else if err != nil {
				r.count(func() { r.failure = cmp.Or(r.failure, err) })
				r.cancel()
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
