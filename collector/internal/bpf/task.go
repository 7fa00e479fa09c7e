package bpf

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

// task is what /proc tells of a process's first thread. The zero value is one that it does not tell of.
type task struct {
	program uint32 // the lower half of the address where its stack starts
	running bool
	cpu     int
}

func readTask(pid jit.PID) task {
	const startStackField, cpuField = 25, 36 // counted from the state, which follows the name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= cpuField {
		return task{}
	}
	address, _ := strconv.ParseUint(string(fields[startStackField]), 10, 64)
	cpu, _ := strconv.Atoi(string(fields[cpuField]))
	return task{program: uint32(address), running: string(fields[0]) == "R", cpu: cpu}
}

// preempt runs on the task's CPU for a moment. arm64's kernel learns of the thread pointer that a program has set only
// when the thread leaves its CPU, which on an idle machine may take seconds.
func (t task) preempt() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, only unix.CPUSet
	if only.Set(t.cpu); unix.SchedGetaffinity(0, &allowed) == nil && allowed.IsSet(t.cpu) && unix.SchedSetaffinity(0, &only) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it has that CPU at least
	}
}
