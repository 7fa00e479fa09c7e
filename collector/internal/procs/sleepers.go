package procs

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/resolve"
)

// Sleeper is a thread that was off the CPU, and not waiting for one, all the while that it was read.
type Sleeper struct {
	PID, TID int32
	Seen     Time
	Switches uint64 // how often it had left a CPU, so the same for as long as it sleeps on
	Parked   resolve.Parked
	Stack    []byte // from Parked.SP up. It holds secrets.
}

// Sleepers finds the threads of the given processes that are asleep, and copies up to stackBytes of each one's stack.
// It stops none of them.
func Sleepers(pids []int32, stackBytes int) []Sleeper {
	type thread struct{ pid, tid int32 }
	var threads []thread
	for _, pid := range pids {
		for _, tid := range Threads(pid) {
			threads = append(threads, thread{pid, tid})
		}
	}
	found := inParallel(threads, func(t thread) Sleeper { return readSleeper(t.pid, t.tid, stackBytes) })
	return slices.DeleteFunc(found, func(s Sleeper) bool { return s.Switches == 0 })
}

// readSleeper returns the zero Sleeper for a thread that is awake. It leaves out what we may not read.
func readSleeper(pid, tid int32, stackBytes int) Sleeper {
	read := func(file string) string {
		text, _ := os.ReadFile(procPath(pid, fmt.Sprintf("task/%d/%s", tid, file))) // no parser takes "" for an answer
		return string(text)
	}
	switches, asleep := parseSleep(read("status"))
	if !asleep {
		return Sleeper{}
	}
	s := Sleeper{PID: pid, TID: tid, Switches: switches, Parked: resolve.Parked{Kernel: parseKernelStack(read("stack"))}}
	if sp, pc, ok := parseSyscall(read("syscall")); ok {
		s.Parked.SP, s.Parked.PC, s.Stack = sp, pc, copyStack(tid, sp, stackBytes)
	}
	s.Seen = perf.Now()
	if after, asleep := parseSleep(read("status")); !asleep || after != switches {
		clear(s.Stack)
		return Sleeper{}
	}
	return s
}

// parseSleep takes a thread's status.
func parseSleep(status string) (switches uint64, asleep bool) {
	for line := range strings.Lines(status) {
		key, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimSpace(value); key {
		case "State":
			asleep = value != "" && !strings.ContainsAny(value[:1], "RZX")
		case "voluntary_ctxt_switches", "nonvoluntary_ctxt_switches":
			n, err := strconv.ParseUint(value, 10, 63)
			if err != nil {
				return 0, false
			}
			switches += n
		}
	}
	return switches, asleep && switches > 0
}

// parseKernelStack takes lines such as "[<0>] name+0x1f/0x40 [module]".
func parseKernelStack(text string) []string {
	var names []string
	for line := range strings.Lines(text) {
		_, rest, _ := strings.Cut(line, "] ")
		name, _, isSymbol := strings.Cut(rest, "+") // or else it is a bare address, which no profile may hold
		name, _, _ = strings.Cut(name, ".")         // a clone, such as .isra.0, counts as its original
		if isSymbol && name != "" {
			names = append(names, name)
		}
	}
	return names
}

// parseSyscall takes the number and arguments of a system call, or -1 outside one, and then the two registers.
func parseSyscall(text string) (sp, pc uint64, ok bool) {
	words := strings.Fields(text)
	if len(words) < 3 {
		return 0, 0, false
	}
	sp, badSP := strconv.ParseUint(words[len(words)-2], 0, 64)
	pc, badPC := strconv.ParseUint(words[len(words)-1], 0, 64)
	return sp, pc, badSP == nil && badPC == nil && pc != 0
}

func copyStack(tid int32, sp uint64, size int) []byte {
	if size == 0 {
		return nil
	}
	stack := make([]byte, size)
	defer clear(stack)
	local := unix.Iovec{Base: &stack[0]}
	local.SetLen(size)
	copied, err := unix.ProcessVMReadv(int(tid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(sp), Len: size}}, 0)
	if err != nil {
		return nil
	}
	return slices.Clone(stack[:copied]) // most stacks end after a page or two, and there may be thousands
}
