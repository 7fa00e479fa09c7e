package perf

import (
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"golang.org/x/sys/unix"
)

// Program is a BPF program that runs before each sample of an event is written. It writes side records into the
// sample's ring, through a sink: an event of its own for each CPU, since the kernel refuses it an inherited one.
type Program interface {
	FD() int
	// Connect gives it the sink of a CPU.
	Connect(cpu, sink, ringBytes int) error
	// GrantedBytes is how much of a stack its ring must have room for, and MostBytes how much it copies if there is more.
	GrantedBytes() int
	MostBytes() int
}

// A side record is a PERF_RECORD_SAMPLE with raw data, which starts with a mark. A true sample has the upper half of its
// period or of its chain's length there, whose top bit is never set.
const (
	rawSizeOffset = headerBytes + 32
	markOffset    = rawSizeOffset + 4
	sideMark      = 1 << 31 // its other bits number the records of one sample
)

func (e *Events) addSink(program Program, cpu int, ring *Ring, features Features) error {
	attr := baseAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_BPF_OUTPUT)
	attr.Bits &^= unix.PerfBitDisabled
	attr.Sample, attr.Sample_type = 1, baseFields|unix.PERF_SAMPLE_RAW
	attr.Read_format = readFormat(features)
	sink := opening{attr: attr, pid: -1, cpu: cpu, ring: ring}
	fd, err := sink.open()
	if err != nil {
		return err
	}
	e.sinks, ring.hasSide = append(e.sinks, fd), true
	e.bound.add(fd, sink)
	return e.bound.connect(fd, func() error { return program.Connect(cpu, fd, len(ring.data)) })
}

// Output is given the event of each CPU, for BPF programs that take samples themselves. Those choose the target, and
// call the counter's Program.
type Output func(cpu, event int) error

func (e *Events) addOutput(output Output, cpu int, attr unix.PerfEventAttr, ring *Ring) error {
	if err := e.openOn(cpu, attr, "", Target{}, ring); err != nil {
		return err
	}
	fd := e.fds[len(e.fds)-1]
	return e.bound.connect(fd, func() error { return output(cpu, fd) })
}

// attach must come before the events are inherited.
//
// A tracepoint's program belongs to the tracepoint, and the kernel takes it off when any event that has it is freed, as
// an inherited one is at each exit. So an event that nothing inherits holds it.
func (e *Events) attach(program Program, sources []Source) error {
	if program == nil || len(e.fds) == 0 {
		return nil
	}
	fds := e.fds
	if source := sources[0]; source.Type == unix.PERF_TYPE_TRACEPOINT {
		attr := baseAttr(source.Type, source.Config)
		fd, err := unix.PerfEventOpen(&attr, -1, source.CPUs[0], -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			return err
		}
		e.holders = append(e.holders, fd)
		fds = e.holders
	}
	for _, fd := range fds {
		// EEXIST is for a CPU that has come online, whose tracepoint has the program already.
		give := func() error { return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD()) }
		if err := e.bound.connect(fd, give); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return nil
}

// SideLost returns how many side records have found no room, if the kernel has Features.LostCounts.
func (e *Events) SideLost() (uint64, error) {
	counts, err := e.bound.sum(e.sinks)
	return counts.Lost, err
}

// passSide reports whether a record is a side record, and if so keeps it for the sample that follows.
func (r *Ring) passSide(at, size uint64) bool {
	if size < markOffset+4 || binary.NativeEndian.Uint32(r.from(at)) != unix.PERF_RECORD_SAMPLE {
		return false
	}
	mark := binary.NativeEndian.Uint32(r.from(at + markOffset))
	if mark == sideMark { // any before it have lost their sample
		r.tail, r.side = at, 0
	}
	if mark >= sideMark {
		r.side += size
	}
	return mark >= sideMark
}

// dropStaleSide frees side records whose sample will not come. They might leave no room for any other record.
func (r *Ring) dropStaleSide() {
	const patience = Time(200 * time.Millisecond)
	if r.side != 0 && Now()-FromKernelClock(binary.NativeEndian.Uint64(r.from(r.tail+sampleTimeOffset))) > patience {
		r.tail, r.side = r.tail+r.side, 0
	}
	if r.tail != r.control.Data_tail {
		r.release()
	}
}

// SideRecords is those that were written just before a record.
type SideRecords []byte

// Side returns the side records of the record that Poll or Next returned last. If they wrap, they are copied to scratch.
func (r *Ring) Side(scratch *[]byte) SideRecords { return r.view(r.tail, r.side, scratch) }

// All yields the thread and the raw data of each record, from its mark on.
func (s SideRecords) All() iter.Seq2[int32, []byte] {
	const tidOffset = headerBytes + 12
	return func(yield func(int32, []byte) bool) {
		for len(s) > 0 {
			size := binary.NativeEndian.Uint16(s[6:])
			if !yield(int32(binary.NativeEndian.Uint32(s[tidOffset:])), s[markOffset:size]) {
				return
			}
			s = s[size:]
		}
	}
}
