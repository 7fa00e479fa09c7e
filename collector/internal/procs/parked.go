package procs

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/resolve"
)

// Sleeper is a thread that was off the CPU, and not waiting for one, when /proc was read.
type Sleeper struct {
	PID, TID int32
	Parked   resolve.Parked
	Stack    []byte // from Parked.SP up. It holds secrets.
}

// Sleepers finds the threads of the given processes that are asleep, and copies up to stackBytes of each one's stack.
// It stops none of them, so a caller must make sure that a thread has not run meanwhile.
func Sleepers(pids []int32, stackBytes int) []Sleeper {
	return slices.Concat(inParallel(pids, func(pid int32) []Sleeper {
		var found []Sleeper
		for _, tid := range Threads(pid) {
			if s, err := readStat(tid); err == nil && s.asleep {
				found = append(found, readSleeper(pid, tid, stackBytes))
			}
		}
		return found
	})...)
}

// readSleeper leaves out what we may not read.
func readSleeper(pid, tid int32, stackBytes int) Sleeper {
	s := Sleeper{PID: pid, TID: tid}
	kernel, _ := os.ReadFile(procPath(pid, fmt.Sprintf("task/%d/stack", tid)))
	for line := range strings.Lines(string(kernel)) { // [<0>] name+0x1f/0x40 [module]
		if _, rest, ok := strings.Cut(line, "] "); ok {
			name, _, _ := strings.Cut(strings.TrimSpace(rest), "+")
			name, _, _ = strings.Cut(name, ".") // a clone, such as .isra.0, counts as its original
			s.Parked.Kernel = append(s.Parked.Kernel, name)
		}
	}
	call, _ := os.ReadFile(procPath(pid, fmt.Sprintf("task/%d/syscall", tid)))
	words := strings.Fields(string(call)) // the last two are the stack pointer and the program counter
	if len(words) < 3 {
		return s
	}
	sp, badSP := strconv.ParseUint(words[len(words)-2], 0, 64)
	pc, badPC := strconv.ParseUint(words[len(words)-1], 0, 64)
	if badSP == nil && badPC == nil {
		s.Parked.SP, s.Parked.PC, s.Stack = sp, pc, copyStack(tid, sp, stackBytes)
	}
	return s
}

func copyStack(tid int32, sp uint64, size int) []byte {
	if size == 0 {
		return nil
	}
	stack := make([]byte, size)
	local := unix.Iovec{Base: &stack[0]}
	local.SetLen(size)
	copied, err := unix.ProcessVMReadv(int(tid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(sp), Len: size}}, 0)
	if err != nil {
		return nil
	}
	return stack[:copied]
}
