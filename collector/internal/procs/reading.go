package procs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/resolve"
)

const maxCmdlineBytes = 4096

// reading is what /proc showed of a process between two times.
type reading struct {
	request
	from, to     Time
	gone, failed bool
	distrust     bool // it is no reading, but the order to doubt all that was known before from

	stat
	status
	arguments string

	exe         string
	threads     map[int32]string
	mappings    []resolve.Mapping
	hasMappings bool
}

func read(q request) reading {
	r := reading{request: q, from: perf.Now()}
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
	exe, _ := os.Readlink(procPath(r.pid, "exe")) // a kernel thread has none
	r.exe = strings.TrimSuffix(exe, " (deleted)")
	if r.cmdline {
		r.arguments = readCmdline(r.pid)
	}
	if r.layout {
		r.threads = map[int32]string{}
		for _, tid := range Threads(r.pid) {
			if name, err := os.ReadFile(procPath(r.pid, fmt.Sprintf("task/%d/comm", tid))); err == nil {
				r.threads[tid] = strings.TrimSuffix(string(name), "\n")
			}
		}
		r.mappings, err = resolve.ReadMappings(resolve.PID(r.pid))
		r.hasMappings = err == nil
	}
	return nil
}

func readCmdline(pid int32) string {
	file, err := os.Open(procPath(pid, "cmdline"))
	if err != nil {
		return ""
	}
	defer file.Close()
	arguments, _ := io.ReadAll(io.LimitReader(file, maxCmdlineBytes)) // a process that is exiting has none
	return strings.ReplaceAll(strings.TrimRight(string(arguments), "\x00"), "\x00", " ")
}
