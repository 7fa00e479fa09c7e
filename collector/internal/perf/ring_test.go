package perf

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func plainRing(size int) *Ring {
	return &Ring{control: &unix.PerfEventMmapPage{}, data: make([]byte, size)}
}

// write appends a record as the kernel does, unless there is no room for it.
func (r *Ring) write(record Record) bool {
	head := r.control.Data_head
	if head-r.control.Data_tail+uint64(len(record)) >= uint64(len(r.data)) {
		return false
	}
	for i, b := range record {
		r.data[(head+uint64(i))%uint64(len(r.data))] = b
	}
	r.control.Data_head += uint64(len(record))
	return true
}

func (r *Ring) drain(until Time) {
	for record := r.Poll(); record != nil && record.Time() <= until; {
		record = r.Next()
	}
}

func makeRecord(recordType uint32, misc uint16, words ...uint64) Record {
	record := binary.NativeEndian.AppendUint32(nil, recordType)
	record = binary.NativeEndian.AppendUint16(record, misc)
	record = binary.NativeEndian.AppendUint16(record, uint16(headerBytes+8*len(words)))
	for _, word := range words {
		record = binary.NativeEndian.AppendUint64(record, word)
	}
	return record
}

func sidebandAt(at Time, padding int) Record {
	body := slices.Repeat([]uint64{uint64(at)}, padding)
	return makeRecord(unix.PERF_RECORD_COMM, 0, append(body, 0, uint64(at), 0)...)
}

func TestARingGivesEveryRecordWholeAndInOrder(t *testing.T) {
	for seed := range uint64(50) {
		random, ring := rand.New(rand.NewPCG(seed, 0)), plainRing(1024)
		var pending []Record
		for now := Time(1); now < 3000; now++ {
			if next := sidebandAt(now, random.IntN(12)); ring.write(next) {
				pending = append(pending, next)
			}
			if random.IntN(10) > 0 {
				continue
			}
			until := now - Time(random.IntN(4))
			for got := ring.Poll(); got != nil && got.Time() <= until; got = ring.Next() {
				if !bytes.Equal(got, pending[0]) {
					t.Fatalf("seed %d: got time %d, want %d", seed, got.Time(), pending[0].Time())
				}
				pending = pending[1:]
			}
			if len(pending) > 0 && pending[0].Time() <= until {
				t.Fatalf("seed %d: time %d was left behind at %d", seed, pending[0].Time(), until)
			}
		}
	}
}

func TestOverflowIsSeenBeforeTheKernelReportsIt(t *testing.T) {
	ring, last := plainRing(16<<10), Time(1)
	ring.write(sidebandAt(last, 4))
	if _, overflowed := ring.Overflowed(); overflowed {
		t.Fatal("a nearly empty ring counts as overflowed")
	}
	for ring.write(sidebandAt(last+1, 4)) {
		last++
	}
	if whole, overflowed := ring.Overflowed(); !overflowed || whole != last {
		t.Fatalf("got whole up to %d, overflowed %t; want %d, true", whole, overflowed, last)
	}
	records := Time(0)
	for r := ring.Poll(); r != nil; r = ring.Next() {
		records++
	}
	if records != last {
		t.Errorf("the check consumed records: %d of %d are left", records, last)
	}
}

func TestARecordFromTheFutureDoesNotBlockItsRing(t *testing.T) {
	const future = 1 << 62
	ring := plainRing(4096) // so small that it always counts as full
	for _, at := range []Time{10, future, future, 20} {
		ring.write(sidebandAt(at, 1))
	}
	if whole, _ := ring.Overflowed(); whole != 10 || ring.DropDamaged() {
		t.Errorf("the records are whole up to %d, want 10 and none dropped yet", whole)
	}
	ring.drain(30)
	if !ring.DropDamaged() || ring.Poll().Time() != 20 {
		t.Errorf("the oldest record is of %d, want 20 after a drop", ring.Poll().Time())
	}
}

func marker(context int64) uint64 { return uint64(context) }

func TestSample(t *testing.T) {
	layout := Layout{Period: true, Callchain: true, Registers: 0b11, StackBytes: 16, Cgroup: true}
	record := makeRecord(unix.PERF_RECORD_SAMPLE, unix.PERF_RECORD_MISC_KERNEL,
		0xabc, 8<<32|7, 1234, 1, 99,
		6, marker(unix.PERF_CONTEXT_KERNEL), 10, 11, marker(unix.PERF_CONTEXT_USER), 20, marker(unix.PERF_CONTEXT_KERNEL),
		unix.PERF_SAMPLE_REGS_ABI_64, 31, 32,
		16, 41, 42, 8,
		55)
	var s Sample
	if !record.Sample(layout, &s) {
		t.Fatal("a whole record was refused")
	}
	if s.IP != 0xabc || s.PID != 7 || s.TID != 8 || s.Time != 1234 || s.CPU != 1 || s.Period != 99 || s.Cgroup != 55 || !s.InKernel {
		t.Errorf("got %+v", s)
	}
	// A marker among the user's words is just a word: a program must not be able to forge kernel frames.
	if !slices.Equal(s.KernelChain, []uint64{10, 11}) || len(s.UserChain) != 2 || !slices.Equal(s.Registers, []uint64{31, 32}) || len(s.Stack) != 8 {
		t.Errorf("got %+v", s)
	}
	if record[:len(record)-8].Sample(layout, &s) {
		t.Error("a short record was accepted")
	}
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(sidebandAt(1, 12)))
	f.Add([]byte(makeRecord(unix.PERF_RECORD_SAMPLE, 0, 1, 2, 3, 4, 5, 1<<61, 7)))
	f.Add([]byte(makeRecord(unix.PERF_RECORD_KSYMBOL, 0, 1, 2, 'a')))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < minRecordBytes {
			return
		}
		record := Record(slices.Clone(data))
		var s Sample
		if record.Sample(Layout{Period: true, Callchain: true, Registers: 0xff, StackBytes: 64, Cgroup: true}, &s) &&
			8*(len(s.KernelChain)+len(s.UserChain)+len(s.Registers))+len(s.Stack) > len(data) {
			t.Errorf("a record of %d bytes gave %+v", len(data), s)
		}
		record.Time()
		record.Mmap()
		record.Comm()
		record.Task()
		record.Lost()
		record.KernelSymbol()
		record.Cgroup()
		record.Switch()
	})
}

func TestRecordsThatADrainDidNotTakeAreNoticed(t *testing.T) {
	ring := plainRing(1024)
	events := Events{rings: []*Ring{plainRing(1024), ring}}
	expect := func(when string, unread, over bool) {
		t.Helper()
		if events.Unread() != unread || events.OverWatermark() != over {
			t.Errorf("%s: unread is %t and over the watermark %t", when, events.Unread(), events.OverWatermark())
		}
	}
	ring.drain(1)
	expect("empty", false, false)
	ring.write(sidebandAt(2, 0))
	expect("with a record that came after the drain", true, false)
	for ring.write(sidebandAt(3, 0)) {
	}
	ring.drain(2)
	expect("full of records too fresh for the drain", true, true)
	ring.drain(3)
	expect("drained", false, false)
}

func TestARingTellsOnceThatItWasFull(t *testing.T) {
	ring := plainRing(1 << 20)
	events := Events{rings: []*Ring{ring}}
	fill := func(records int) {
		for range records {
			ring.write(sidebandAt(1, 1000))
		}
		ring.drain(1)
	}
	if fill(100); events.TakeFilled() {
		t.Error("a ring that had a fifth to spare was full")
	}
	if fill(200); !events.TakeFilled() {
		t.Error("a ring that refused records was not full")
	}
	if events.TakeFilled() {
		t.Error("it is told twice")
	}
}
