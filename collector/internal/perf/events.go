package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// A sample ring wakes its reader when it is a quarter full, which leaves three quarters for the reader's delay.
const sampleWakeDivisor = 4

// Target is whom events watch: the given threads with all that they start, or a cgroup, or else the whole machine.
type Target struct {
	Threads []int32
	// Required are the threads that it is an error not to be allowed to watch. Other such threads are passed over.
	Required []int32
	// FromExec leaves it to an exec to enable the events, for the program that it starts.
	FromExec bool
	Cgroup   *os.File
}

// Events is one event, opened disabled for every thread and CPU of a target, with a ring for each CPU.
type Events struct {
	fds     []int
	sinks   []int // the events through which a Program writes
	rings   []*Ring
	holders []int // never enabled: see attach
	watched bool  // by a Poller
	bound   boundEvents
	idle    *Events // never enabled: see KeepUprobe; mostly nil
}

// ThreadError is a failure to watch one thread.
type ThreadError struct {
	TID int32
	Err error
}

func (e *ThreadError) Error() string { return fmt.Sprintf("thread %d: %v", e.TID, e.Err) }

func (e *ThreadError) Unwrap() error { return e.Err }

// ErrFilter means that the kernel did not accept a tracepoint's filter.
var ErrFilter = errors.New("the kernel refused the filter")

// Open opens an event for counting or sampling.
func Open(sources []Source, sampling Sampling, target Target, features Features) (*Events, error) {
	events := &Events{}
	for _, source := range sources {
		attr := sampling.attr(source, features)
		for _, cpu := range source.CPUs {
			var ring *Ring
			var err error
			if sampling.takesSamples() {
				ring, err = events.addRing(cpu, sampling.RingBytes, 2*sampling.LargestBytes(), sampleWakeDivisor)
			}
			if err == nil && sampling.Program != nil {
				err = events.addSink(sampling.Program, cpu, ring, features)
			}
			if err == nil && sampling.Output != nil {
				err = events.addOutput(sampling.Output, cpu, attr, ring)
			} else if err == nil {
				err = events.openOn(cpu, attr, sampling.Filter, target, ring)
			}
			if err != nil {
				events.Close()
				return nil, err
			}
		}
	}
	if sampling.Output != nil {
		return events, nil
	}
	if err := events.attach(sampling.Program, sources); err != nil {
		events.Close()
		return nil, err
	}
	return events, nil
}

// Track opens the event that reports mmap, fork, exec and exit. It has rings of its own, so that a flood of samples
// cannot push these records out.
func Track(cpus []int, ringBytes int, target Target, features Features) (*Events, error) {
	events := &Events{}
	for _, cpu := range cpus {
		ring, err := events.addRing(cpu, ringBytes, 0, 0)
		if err == nil {
			err = events.openOn(cpu, trackerAttr(target, features), "", target, ring)
		}
		if err != nil {
			events.Close()
			return nil, err
		}
	}
	return events, nil
}

func (e *Events) addRing(cpu, size, least, wakeDivisor int) (*Ring, error) {
	for size < least {
		size *= 2
	}
	ring, err := newRing(os.Getpid(), cpu, size, wakeDivisor)
	if err == nil {
		e.rings = append(e.rings, ring)
	}
	return ring, err
}

func (e *Events) openOn(cpu int, attr unix.PerfEventAttr, filter string, target Target, ring *Ring) error {
	switch {
	case target.Cgroup != nil:
		cgroup, err := e.bound.keep(target.Cgroup)
		if err != nil {
			return err
		}
		return e.openOne(opening{attr, cgroup, cpu, unix.PERF_FLAG_PID_CGROUP, filter, ring})
	case target.Threads == nil:
		return e.openOne(opening{attr, -1, cpu, 0, filter, ring})
	}
	attr.Bits |= unix.PerfBitInherit | flag(target.FromExec, unix.PerfBitEnableOnExec)
	for _, tid := range target.Threads {
		err := e.openOne(opening{attr, int(tid), cpu, 0, filter, ring})
		passOver := errors.Is(err, os.ErrPermission) && !target.FromExec && !slices.Contains(target.Required, tid)
		if err != nil && !errors.Is(err, unix.ESRCH) && !passOver {
			return &ThreadError{tid, err}
		}
	}
	return nil
}

// opening is all that it takes to open one event.
type opening struct {
	attr            unix.PerfEventAttr
	pid, cpu, flags int
	filter          string
	ring            *Ring // may be nil
}

func (o opening) open() (int, error) {
	fd, err := unix.PerfEventOpen(&o.attr, o.pid, o.cpu, -1, o.flags|unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if o.filter != "" && unix.IoctlSetString(fd, unix.PERF_EVENT_IOC_SET_FILTER, o.filter) != nil {
		err = ErrFilter
	} else if o.ring != nil {
		err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, o.ring.fd)
	}
	if err != nil {
		unix.Close(fd)
	}
	return fd, err
}

func (e *Events) openOne(o opening) error {
	fd, err := o.open()
	if err == nil {
		e.fds = append(e.fds, fd)
		e.bound.add(fd, o)
	}
	return err
}

// Merge takes over the same event on other CPUs.
func (e *Events) Merge(other *Events) {
	e.fds, e.rings = append(e.fds, other.fds...), append(e.rings, other.rings...)
	e.sinks, e.holders = append(e.sinks, other.sinks...), append(e.holders, other.holders...)
	e.bound.merge(&other.bound)
	other.fds, other.sinks, other.holders, other.rings = nil, nil, nil, nil
}

// Rings returns the rings, one a CPU.
func (e *Events) Rings() []*Ring { return e.rings }

// Unread reports whether any ring holds a record now.
func (e *Events) Unread() bool {
	return slices.ContainsFunc(e.rings, func(r *Ring) bool { return r.used() > 0 })
}

// OverWatermark reports whether any ring is past its wake-up watermark. One that is full sends no further wake-up.
func (e *Events) OverWatermark() bool {
	return slices.ContainsFunc(e.rings, func(r *Ring) bool { return r.used() >= len(r.data)/sampleWakeDivisor })
}

// TakeFilled reports whether a ring may have been full since the last call.
func (e *Events) TakeFilled() (filled bool) {
	for _, r := range e.rings {
		filled, r.filled = filled || r.filled, false
	}
	return filled
}

// Bytes is the memory that the rings take.
func (e *Events) Bytes() int {
	total := 0
	for _, ring := range e.rings {
		total += len(ring.mapped)
	}
	return total
}

// Enable starts the events, and those that threads have inherited from them.
func (e *Events) Enable() { e.control(unix.PERF_EVENT_IOC_ENABLE) }

// Disable stops them.
func (e *Events) Disable() { e.control(unix.PERF_EVENT_IOC_DISABLE) }

func (e *Events) control(request uint) {
	for _, fd := range e.fds {
		_ = unix.IoctlSetInt(fd, request, 0) // fails only once the event's PMU has been unloaded, when it counts nothing
	}
}

// Counts is what read(2) gives for an event: struct read_format.
type Counts struct {
	Count            uint64
	Enabled, Running uint64 // nanoseconds, summed over threads or CPUs
	Lost             uint64
}

// Read sums the counts of all the events since they were opened.
func (e *Events) Read() (Counts, error) { return e.bound.sum(e.fds) }

func readCounts(fd int) (Counts, error) {
	var raw [32]byte
	if _, err := unix.Read(fd, raw[:]); err != nil {
		return Counts{}, fmt.Errorf("reading a count from the kernel: %w", err)
	}
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(raw[8*i:]) }
	return Counts{word(0), word(1), word(2), word(3)}, nil
}

func (c Counts) plus(d Counts) Counts {
	return Counts{c.Count + d.Count, c.Enabled + d.Enabled, c.Running + d.Running, c.Lost + d.Lost}
}

// Close closes the events and unmaps the rings. For a tracepoint it takes tens of milliseconds.
func (e *Events) Close() {
	if e.idle != nil {
		e.idle.Close()
	}
	for _, fd := range slices.Concat(e.holders, e.fds, e.sinks) {
		unix.Close(fd)
	}
	e.bound.close()
	for _, ring := range e.rings {
		ring.close()
	}
	e.fds, e.sinks, e.holders, e.rings = nil, nil, nil, nil
}
