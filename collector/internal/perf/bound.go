package perf

import (
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// boundEvents are the events that belong to a CPU and not to a task. The kernel ends those for good when the CPU goes
// offline. A task's events go on, and so do the rings, which belong to one of ours.
type boundEvents struct {
	byFD    map[int]*boundEvent
	cgroups []int // descriptors of the target

	mu sync.Mutex // guards which event is at each descriptor, and its earlier counts
}

type boundEvent struct {
	opening
	connect func() error // tells BPF of the event; may be nil
	earlier Counts       // of the events that it has replaced
}

// keep returns a descriptor of the cgroup that lasts as long as the events.
func (b *boundEvents) keep(cgroup *os.File) (int, error) {
	if b.cgroups == nil {
		fd, err := unix.FcntlInt(cgroup.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		b.cgroups = []int{fd}
	}
	return b.cgroups[0], nil
}

// add passes over the event of a task.
func (b *boundEvents) add(fd int, o opening) {
	if o.pid != -1 && o.flags&unix.PERF_FLAG_PID_CGROUP == 0 {
		return
	}
	if b.byFD == nil {
		b.byFD = map[int]*boundEvent{}
	}
	b.byFD[fd] = &boundEvent{opening: o}
}

// connect calls a function now, and again whenever the event is replaced.
func (b *boundEvents) connect(fd int, connect func() error) error {
	if event := b.byFD[fd]; event != nil {
		event.connect = connect
	}
	return connect()
}

func (b *boundEvents) merge(other *boundEvents) {
	if b.byFD == nil {
		b.byFD = map[int]*boundEvent{}
	}
	maps.Copy(b.byFD, other.byFD)
	b.cgroups = append(b.cgroups, other.cgroups...)
	other.byFD, other.cgroups = nil, nil
}

func (b *boundEvents) close() {
	for _, fd := range b.cgroups {
		unix.Close(fd)
	}
	b.byFD, b.cgroups = nil, nil
}

// sum adds up the counts of any events, with those of the events that they have replaced.
func (b *boundEvents) sum(fds []int) (sum Counts, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, fd := range fds {
		counts, err := readCounts(fd)
		if err != nil {
			return Counts{}, err
		}
		if sum = sum.plus(counts); b.byFD[fd] != nil {
			sum = sum.plus(b.byFD[fd].earlier)
		}
	}
	return sum, nil
}

// Reopen replaces the events that have ended because these CPUs were offline. If any was not a sink, it reports that records
// were missed, and the new events must be enabled. It may run beside Read, but not beside Merge or Close.
func (e *Events) Reopen(cpus []int) (missed bool, err error) {
	for fd, event := range e.bound.byFD {
		if !slices.Contains(cpus, event.cpu) {
			continue
		}
		if err := e.bound.replace(fd, event); err != nil {
			return false, err
		}
		if event.connect != nil {
			if err := event.connect(); err != nil {
				return false, err
			}
		}
		missed = missed || !slices.Contains(e.sinks, fd)
	}
	return missed, nil
}

func (b *boundEvents) replace(fd int, event *boundEvent) error {
	fresh, err := event.open()
	if err != nil {
		return err
	}
	defer unix.Close(fresh)
	// Freeing an event can sleep, so the old one is held until the lock is released.
	old, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(old)

	b.mu.Lock()
	defer b.mu.Unlock()
	counts, err := readCounts(old)
	if err == nil {
		err = unix.Dup3(fresh, fd, unix.O_CLOEXEC)
	}
	if err == nil {
		event.earlier = event.earlier.plus(counts)
	}
	return err
}
