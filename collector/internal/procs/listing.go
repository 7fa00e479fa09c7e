package procs

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/jit/foreign"
)

// rootPIDNamespace is PROC_PID_INIT_INO.
const rootPIDNamespace = 0xEFFFFFFC

// CheckProc makes sure that /proc numbers processes as perf records will.
func CheckProc() error {
	if self, err := os.Readlink("/proc/self"); err != nil || self != strconv.Itoa(os.Getpid()) {
		return refusal.New(refusal.Unsupported,
			"/proc is missing, or belongs to another PID namespace; mount this namespace's, as unshare --mount-proc does")
	}
	return nil
}

// SeesAll reports whether every process has a PID in our namespace.
func SeesAll() bool {
	info, err := os.Stat("/proc/self/ns/pid")
	return err != nil || info.Sys().(*syscall.Stat_t).Ino == rootPIDNamespace
}

// Everyone lists all processes.
func Everyone() []int32 { return numbered("/proc") }

// Threads lists a process's threads.
func Threads(pid int32) []int32 { return numbered(procPath(pid, "task")) }

// OwnedBy lists the processes that a user may inspect.
func OwnedBy(uid uint32) []int32 {
	return slices.DeleteFunc(Everyone(), func(pid int32) bool {
		s, err := readStatus(pid)
		return err != nil || s.uid != uid || s.private
	})
}

// Root is a process that a counter was asked for. Its birth tells it from a later holder of its PID.
type Root struct {
	PID  int32
	born Time
}

// FindRoot looks up a process that the user named.
func FindRoot(pid int32) (Root, error) {
	s, err := readStat(pid)
	if foreign.Passing(err) {
		return Root{}, refusal.New(refusal.NoResources, "cannot look at process %d just now: %w; delete a counter, or raise ulimit -n", pid, err)
	} else if err != nil || s.zombie {
		return Root{}, refusal.New(refusal.NoProcess, "there is no process %d; pgrep or the file processes gives a live pid", pid)
	}
	if owner, err := readStatus(pid); err == nil && owner.tgid != pid {
		return Root{}, refusal.New(refusal.Invalid,
			"%d is a thread of process %d; use pid=%d, and read thread/%d", pid, owner.tgid, owner.tgid, pid)
	}
	return Root{pid, s.born}, nil
}

// Describe reads a live process from /proc.
func Describe(pid int32) (store.Process, bool) {
	readings := inParallel([]int32{pid}, func(pid int32) reading { return read(request{pid: pid, cmdline: true}) })
	if len(readings) == 0 || readings[0].gone || readings[0].failed || readings[0].tgid != pid {
		return store.Process{}, false
	}
	r := readings[0]
	return store.Process{
		PID: pid, Parent: r.ppid, NSPID: r.nsPID, Name: r.name, Program: r.exe, Cmdline: r.arguments,
		UID: r.uid, Private: r.private, Start: r.born,
	}, true
}

// Has reports whether a sorted list of process or thread ids has one.
func Has(sorted []int32, id int32) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}
