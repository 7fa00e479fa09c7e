package procs

import (
	"errors"
	"maps"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
)

// Family is some processes and their descendants. It remembers those that it has seen or heard of, since /proc
// forgets whose child an orphan was. It is safe for concurrent use.
type Family struct {
	mu      sync.Mutex     // guards the fields below
	born    map[int32]Time // which tells a member from a later holder of its PID
	pruneAt int
}

// NewFamily returns the family of the roots.
func NewFamily(roots []Root) *Family {
	f := &Family{born: map[int32]Time{}}
	for _, root := range roots {
		f.born[root.PID] = root.born
	}
	return f
}

// Fork applies a fork record of a member.
func (f *Family) Fork(task perf.Task, at Time) {
	if task.PID > 0 && task.PID == task.TID {
		f.remember(task.PID, at)
	}
}

func (f *Family) remember(pid int32, born Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.born) >= f.pruneAt {
		maps.DeleteFunc(f.born, func(pid int32, _ Time) bool { return IsFree(pid) })
		f.pruneAt = 2*len(f.born) + 256
	}
	f.born[pid] = born
}

func (f *Family) knows(pid int32, born Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	known, found := f.born[pid]
	return found && max(known-born, born-known) < birthTolerance
}

// Gone reports whether all known members have exited. Unlike Members, it cannot block.
func (f *Family) Gone() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for pid := range f.born {
		if !IsFree(pid) {
			return false
		}
	}
	return true
}

// IsFree reports whether no process has the PID. It cannot block.
func IsFree(pid int32) bool {
	_, err := unix.Getpgid(int(pid))
	return errors.Is(err, unix.ESRCH)
}

// Members lists those that live.
func (f *Family) Members() []int32 {
	children, born := map[int32][]int32{}, map[int32]Time{}
	var members []int32
	for _, pid := range Everyone() {
		s, err := readStat(pid)
		switch {
		case err != nil || s.zombie:
		case f.knows(pid, s.born):
			members = append(members, pid)
		default:
			children[s.ppid], born[pid] = append(children[s.ppid], pid), s.born
		}
	}
	for i := 0; i < len(members); i++ {
		for _, child := range children[members[i]] {
			f.remember(child, born[child])
			members = append(members, child)
		}
	}
	return members
}
