package procs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve"
)

const maxCmdlineBytes = 4096

// reading is what /proc showed of a process between two times.
type reading struct {
	request
	from, to     Time
	gone, failed bool
	distrust     bool // it stands for a call of Distrust(from), in time order with the readings

	stat
	status
	arguments string

	exe         string
	threads     map[int32]string
	mappings    []resolve.Mapping
	hasMappings bool
}

func read(q request) (r reading) {
	r = reading{request: q, from: perf.Now()}
	defer func() {
		if recover() != nil { // in a parser; the process controls parts of this text
			r.failed, r.to = true, perf.Now()
		}
	}()
	if err := r.fill(); err != nil {
		r.gone = errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH)
		r.failed = !r.gone
	}
	r.to = perf.Now()
	return r
}

func (r *reading) fill() (err error) {
	if r.stat, err = readStat(r.pid); err != nil {
		return err
	}
	if r.zombie {
		return os.ErrNotExist
	}
	if r.status, err = readStatus(r.pid); err != nil {
		return err
	}
	living := int32(foreign.LivingThread(int(r.pid)))
	if living != r.pid { // an exited main thread has no memory, so /proc shows it as root's
		nsPID := r.nsPID
		if r.status, err = readStatus(living); err != nil {
			return errors.New("a thread exited as it was read") // which is not the end of its process
		}
		r.nsPID = nsPID
	}
	exe, _ := os.Readlink(procPath(living, "exe")) // a kernel thread has none
	r.exe = strings.TrimSuffix(exe, " (deleted)")
	if r.cmdline {
		if r.arguments, err = readCmdline(living); foreign.Passing(err) {
			return err
		}
	}
	if r.layout {
		r.threads = map[int32]string{}
		for _, tid := range Threads(r.pid) {
			if name, err := os.ReadFile(procPath(r.pid, fmt.Sprintf("task/%d/comm", tid))); err == nil {
				r.threads[tid] = strings.TrimSuffix(string(name), "\n")
			} else if foreign.Passing(err) {
				return err
			}
		}
		if len(r.threads) == 0 { // an exit shows in the next reading
			return errors.New("its threads could not be listed")
		}
		if living != r.pid {
			delete(r.threads, r.pid) // or the process would not end with its last thread
		}
		if r.mappings, err = resolve.ReadMappings(resolve.PID(living)); foreign.Passing(err) {
			return err
		}
		r.hasMappings = err == nil
	}
	return nil
}

func readCmdline(pid int32) (string, error) {
	file, err := os.Open(procPath(pid, "cmdline"))
	if err != nil {
		return "", err
	}
	defer file.Close()
	arguments, _ := io.ReadAll(io.LimitReader(file, maxCmdlineBytes)) // a process that is exiting has none
	return strings.ReplaceAll(strings.TrimRight(string(arguments), "\x00"), "\x00", " "), nil
}
