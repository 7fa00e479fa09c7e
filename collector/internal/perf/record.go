// Package perf is the kernel's side of counting: it opens perf events, maps their rings, and decodes their
// records. Layouts follow perf_event_open(2) and linux/perf_event.h.
//
// Records are read in place, so a Record and all that is decoded from it are valid only until the next one is taken.
package perf

import (
	"bytes"
	"encoding/binary"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	headerBytes  = 8
	trailerBytes = 24 // struct sample_id with TID, TIME and CPU
	// baseFields are in every sample, so a record's time is always at the same place.
	baseFields       = unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CPU
	sampleTimeOffset = headerBytes + 16
	minRecordBytes   = headerBytes + trailerBytes
)

// Record is one record of a ring, from its perf_event_header on. It is at least minRecordBytes long.
type Record []byte

// Type is one of the PERF_RECORD constants.
func (r Record) Type() uint32 { return binary.NativeEndian.Uint32(r) }

func (r Record) misc() uint16 { return binary.NativeEndian.Uint16(r[4:]) }

// Time is when the record was written.
func (r Record) Time() Time {
	switch r.Type() {
	case unix.PERF_RECORD_SAMPLE:
		return FromKernelClock(binary.NativeEndian.Uint64(r[sampleTimeOffset:]))
	case unix.PERF_RECORD_KSYMBOL:
		r = r.writtenKernelSymbol()
	}
	return FromKernelClock(binary.NativeEndian.Uint64(r[len(r)-16:]))
}

// writtenKernelSymbol cuts a PERF_RECORD_KSYMBOL off after its trailer. Many kernels, 6.18 among them, add the trailer of each event
// that has had the record before to its size, and leave that many of the ring's old bytes at its end.
func (r Record) writtenKernelSymbol() Record {
	const nameOffset = headerBytes + 16
	name, _, _ := bytes.Cut(r[nameOffset:], []byte{0})
	paddedBytes := len(name)/8*8 + 8
	return r[:min(nameOffset+paddedBytes+trailerBytes, len(r))]
}

// isDamaged allows a second, as the kernel's clock for records is not quite the one that Now reads.
func (r Record) isDamaged() bool { return r.Time() > Now()+Time(time.Second) }

// CPU is where a record that is not a sample was written.
func (r Record) CPU() int32 { return int32(binary.NativeEndian.Uint32(r[len(r)-8:])) }

// fields reads a record's body in order. Past the end it gives zeros and sets short, which every decoder reports.
type fields struct {
	rest  []byte
	short bool
}

func (r Record) body() fields { return fields{rest: r[headerBytes : len(r)-trailerBytes]} }

func (f *fields) bytes(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) u64() uint64 {
	if b := f.bytes(8); b != nil {
		return binary.NativeEndian.Uint64(b)
	}
	return 0
}

func (f *fields) i32() int32 {
	if b := f.bytes(4); b != nil {
		return int32(binary.NativeEndian.Uint32(b))
	}
	return 0
}

// words views n words in place; the kernel aligns records to eight bytes.
func (f *fields) words(n uint64) []uint64 {
	b := f.bytes(min(n, 1<<16) * 8)
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(&b[0])), n)
}

func (f *fields) text() string {
	text, _, _ := bytes.Cut(f.rest, []byte{0})
	return string(text)
}

// Mmap is PERF_RECORD_MMAP2.
type Mmap struct {
	PID                   int32
	Start, Length, Offset uint64
	Device, Inode         uint64
	Generation            uint64 // of the inode
	Path                  string
}

// Mmap decodes a PERF_RECORD_MMAP2.
func (r Record) Mmap() (Mmap, bool) {
	f := r.body()
	m := Mmap{PID: f.i32()}
	f.i32()
	m.Start, m.Length, m.Offset = f.u64(), f.u64(), f.u64()
	identity := fields{rest: f.bytes(24)}
	f.u64() // protection and flags
	if f.short {
		return Mmap{}, false
	}
	// We ask for no build ids. Many kernels flag our records as having one when another profiler has asked.
	m.Device = unix.Mkdev(uint32(identity.i32()), uint32(identity.i32()))
	m.Inode, m.Generation = identity.u64(), identity.u64()
	m.Path = f.text()
	return m, true
}

// Comm is PERF_RECORD_COMM: a thread got a name, by exec or by its own wish.
type Comm struct {
	PID, TID int32
	Name     string
	Exec     bool
}

// Comm decodes a PERF_RECORD_COMM.
func (r Record) Comm() (Comm, bool) {
	f := r.body()
	c := Comm{PID: f.i32(), TID: f.i32(), Name: f.text(), Exec: r.misc()&unix.PERF_RECORD_MISC_COMM_EXEC != 0}
	return c, !f.short
}

// Task is PERF_RECORD_FORK or PERF_RECORD_EXIT.
type Task struct{ PID, ParentPID, TID, ParentTID int32 }

// Task decodes a PERF_RECORD_FORK or PERF_RECORD_EXIT.
func (r Record) Task() (Task, bool) {
	f := r.body()
	t := Task{f.i32(), f.i32(), f.i32(), f.i32()}
	return t, !f.short
}

// Lost decodes a PERF_RECORD_LOST to the number of records that did not fit.
func (r Record) Lost() (uint64, bool) {
	f := r.body()
	f.u64()
	count := f.u64()
	return count, !f.short
}

// LostSamples decodes a PERF_RECORD_LOST_SAMPLES to the number of samples that the hardware dropped.
func (r Record) LostSamples() (uint64, bool) {
	f := r.body()
	count := f.u64()
	return count, !f.short
}

// KernelSymbol is PERF_RECORD_KSYMBOL: generated kernel code came or went.
type KernelSymbol struct {
	Address, Size uint64
	Name          string
	Removed       bool
}

// KernelSymbol decodes a PERF_RECORD_KSYMBOL.
func (r Record) KernelSymbol() (KernelSymbol, bool) {
	f := r.body()
	s := KernelSymbol{Address: f.u64(), Size: uint64(uint32(f.i32()))}
	typeAndFlags := f.bytes(4)
	if f.short {
		return KernelSymbol{}, false
	}
	s.Removed = binary.NativeEndian.Uint16(typeAndFlags[2:])&unix.PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0
	s.Name = f.text()
	return s, true
}

// Cgroup decodes a PERF_RECORD_CGROUP, which announces a new cgroup.
func (r Record) Cgroup() (id uint64, path string, ok bool) {
	f := r.body()
	id, path = f.u64(), f.text()
	return id, path, !f.short
}

// Switch is PERF_RECORD_SWITCH or its CPU-wide form: a thread left a CPU or came onto one.
type Switch struct {
	TID            int32
	Out, Preempted bool
}

// Switch decodes either switch record.
func (r Record) Switch() Switch {
	return Switch{
		TID:       int32(binary.NativeEndian.Uint32(r[len(r)-trailerBytes+4:])),
		Out:       r.misc()&unix.PERF_RECORD_MISC_SWITCH_OUT != 0,
		Preempted: r.misc()&unix.PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0,
	}
}
