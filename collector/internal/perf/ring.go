package perf

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSidebandBytes is the largest record that is not a sample: an mmap with a path of PATH_MAX.
const maxSidebandBytes = 4096 + 128

// Ring is one CPU's buffer, which any number of events write to.
type Ring struct {
	fd      int
	mapped  []byte
	control *unix.PerfEventMmapPage
	data    []byte

	head, tail uint64 // what the reader has seen written, and has consumed
	hasSide    bool   // a Program writes to it
	side       uint64 // the bytes of the side records between tail and next
	next       Record // once peeked
	scratch    []byte // for a record that wraps
	lastTime   Time   // of the latest record consumed
	filled     bool   // it may have had no room for a record
}

// newRing maps a ring. It wakes a poller each time 1/wakeDivisor of it is written, or on every record if that is 0.
//
// The ring belongs to an idle event on one of our own threads, so that it outlives the threads that write to it.
func newRing(tid, cpu, size, wakeDivisor int) (*Ring, error) {
	page := os.Getpagesize()
	size = dataBytes(size, page)
	attr := baseAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	attr.Bits |= unix.PerfBitExcludeKernel | unix.PerfBitWatermark
	attr.Wakeup = 1
	if wakeDivisor > 0 {
		attr.Wakeup = uint32(size / wakeDivisor)
	}
	fd, err := unix.PerfEventOpen(&attr, tid, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	mapped, err := unix.Mmap(fd, 0, page+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		unix.Close(fd)
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOMEM) {
			return nil, ErrLockedMemory
		}
		return nil, err
	}
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0]))
	return &Ring{fd: fd, mapped: mapped, control: control, data: mapped[page:]}, nil
}

// dataBytes rounds a size down to what the kernel takes: pages, as many as a power of two, and at least one.
func dataBytes(size, page int) int { return page << (bits.Len(uint(max(size/page, 1))) - 1) }

// ErrLockedMemory means that the rings are too large for the memory that this user may lock.
var ErrLockedMemory = errors.New("no locked memory is left for a ring")

func (r *Ring) close() {
	_ = unix.Munmap(r.mapped) // fails only for a range that was never mapped
	unix.Close(r.fd)
}

// Poll looks for new records, and returns the oldest that has not been consumed, or nil.
func (r *Ring) Poll() Record {
	r.loadHead()
	if r.peek() == nil && r.hasSide {
		r.dropStaleSide()
	}
	return r.next
}

// Next consumes the record that Poll or Next returned last, and gives its bytes back to the kernel. It returns the one
// after it, or nil if that had not been written by the last Poll.
func (r *Ring) Next() Record {
	r.consume()
	r.release()
	return r.peek()
}

// peek returns the oldest unconsumed record among those written before head was read, side records apart.
func (r *Ring) peek() Record {
	for r.next == nil && r.tail+r.side < r.head {
		at := r.tail + r.side
		size := uint64(binary.NativeEndian.Uint16(r.from(at)[6:]))
		switch {
		case size < minRecordBytes || size > r.head-at:
			r.tail, r.side = r.head, 0 // not a record that we asked for, and nothing tells where the next one starts
		case r.hasSide && r.passSide(at, size):
		default:
			r.next = r.view(at, size, &r.scratch)
		}
	}
	return r.next
}

// from returns the bytes from a position to the end of the buffer. An aligned word is never split there.
func (r *Ring) from(position uint64) []byte { return r.data[position%uint64(len(r.data)):] }

// view returns bytes in place, or if they wrap, a copy in scratch.
func (r *Ring) view(position, size uint64, scratch *[]byte) []byte {
	first := r.from(position)
	if size <= uint64(len(first)) {
		return first[:size]
	}
	*scratch = append(append((*scratch)[:0], first...), r.data[:size-uint64(len(first))]...)
	return *scratch
}

func (r *Ring) consume() {
	r.lastTime = r.next.Time()
	r.tail += r.side + uint64(len(r.next))
	r.next, r.side = nil, 0
	clear(r.scratch) // it may hold a copied stack
	r.scratch = r.scratch[:0]
}

func (r *Ring) loadHead() { r.head = atomic.LoadUint64(&r.control.Data_head) }

// used is how many bytes are written and not consumed.
func (r *Ring) used() int {
	r.loadHead()
	return int(r.head - r.tail)
}

// release gives the consumed bytes back to the kernel. A ring is at its fullest just before that.
func (r *Ring) release() {
	const maxRecordBytes = 1<<16 + 128 // with the notice of a loss before it
	used := atomic.LoadUint64(&r.control.Data_head) - r.control.Data_tail
	r.filled = r.filled || used+maxRecordBytes > uint64(len(r.data))
	atomic.StoreUint64(&r.control.Data_tail, r.tail)
}

// Overflowed reports whether the kernel may have dropped a record because the ring was full, and the time up to which
// none is missing. PERF_RECORD_LOST comes too late for this: it is written with the next record that fits, and by then
// samples in other rings would have been named from outdated mappings.
func (r *Ring) Overflowed() (whole Time, overflowed bool) {
	if r.used()+maxSidebandBytes <= len(r.data) {
		return 0, false
	}
	scan := Ring{data: r.data, head: r.head, tail: r.tail, lastTime: r.lastTime}
	for scan.peek() != nil && !scan.next.isDamaged() {
		scan.consume()
	}
	return scan.lastTime, true
}

// DropDamaged consumes the oldest records while they are stamped in the future, and reports whether there were any. A reader
// that waited for such a time would never get past them.
func (r *Ring) DropDamaged() (dropped bool) {
	for record := r.Poll(); record != nil && record.isDamaged(); record = r.Next() {
		dropped = true
	}
	return dropped
}
