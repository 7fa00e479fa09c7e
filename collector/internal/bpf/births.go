package bpf

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
)

// Moment is where a sample of a [Memory] was taken.
type Moment uint8

// The moments.
const (
	AfterReturn Moment = iota // in the allocator's caller
	AtExit                    // at the allocator's last instruction
	InJVM                     // in the call that made an object
	InGo                      // in the allocator of Go's runtime
)

// MaxClassBytes is where the name of a class is cut.
const MaxClassBytes = 216

// Birth is a sampled allocation: struct birth of memory.h.
type Birth struct {
	ID             uint64 // under heap, unless it is a mapping
	Address, Bytes uint64
	Value          uint64 // the bytes that it stands for
	Moment         Moment
	IsMapping      bool
	Class          []byte // as the JVM spells it
}

// ParseBirth reads the raw data of a sample.
func ParseBirth(raw []byte) (b Birth, ok bool) {
	const fixedBytes = 40
	if len(raw) < fixedBytes || len(raw) < fixedBytes+int(raw[34]) {
		return b, false
	}
	word := func(i int) uint64 { return binary.NativeEndian.Uint64(raw[8*i:]) }
	return Birth{word(0), word(1), word(2), word(3), Moment(raw[32]), raw[33] != 0, raw[fixedBytes:][:raw[34]]}, true
}

// Release is the free of the block with an id, or if it has Bytes, the unmapping of so many from an address.
type Release struct {
	Time        perf.Time
	PID         int32
	IDOrAddress uint64
	Bytes       uint64
}

// Releases reads the BPF ring buffer of a [Memory]. Unlike package ringbuf, it never waits for a writer.
type Releases struct {
	consumer, producer *atomic.Uint64
	data               []byte
}

const releaseBytes = unix.BPF_RINGBUF_HDR_SZ + 32

// Oldest returns the first release that has not been dropped. They are in the order of time, within microseconds.
func (r *Releases) Oldest() (Release, bool) {
	at := r.consumer.Load()
	word := func(i uint64) *atomic.Uint64 {
		return (*atomic.Uint64)(unsafe.Pointer(&r.data[(at+8*i)%uint64(len(r.data))]))
	}
	if at == r.producer.Load() || word(0).Load()&unix.BPF_RINGBUF_BUSY_BIT != 0 {
		return Release{}, false
	}
	return Release{perf.FromKernelClock(word(1).Load()), int32(word(2).Load()), word(3).Load(), word(4).Load()}, true
}

// Drop consumes the release that Oldest has returned.
func (r *Releases) Drop() { r.consumer.Add(releaseBytes) }
