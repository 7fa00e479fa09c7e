package bpf

import (
	"encoding/binary"

	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/resolve"
)

// Captured is what the programs have written beside one sample.
type Captured struct {
	Stack     []byte
	Goroutine resolve.Goroutine
	Walked    []byte
}

// The parts of a capture, as capture.h numbers them.
const (
	partStack = iota
	partGoroutine
	partWalked
	parts
)

const (
	headerBytes = 60 // of struct record, from its mark to its data
	// maxPartBytes is more than any program writes.
	maxPartBytes = 2 << 20
	// goroutineSlack is how far under its saved stack pointer the copy of a goroutine's stack starts.
	goroutineSlack = 16
	// absent stands for the bytes of a page that could not be read. A return address of zeros would pass for a root.
	absent = 0xff
)

// header is that of struct record.
type header struct {
	number, part, length                                       uint32
	offset, sp, written, goroutinePC, goroutineSP, goroutineLR uint64
}

func parseRecord(raw []byte) (h header, data []byte, ok bool) {
	if len(raw) < headerBytes {
		return header{}, nil, false
	}
	order := binary.NativeEndian
	h = header{
		order.Uint32(raw) &^ (1 << 31), order.Uint32(raw[4:]), order.Uint32(raw[8:]),
		order.Uint64(raw[12:]), order.Uint64(raw[20:]), order.Uint64(raw[28:]), order.Uint64(raw[36:]), order.Uint64(raw[44:]),
		order.Uint64(raw[52:]),
	}
	if data = raw[headerBytes:]; h.part >= parts || uint64(h.length) > uint64(len(data)) || h.offset > maxPartBytes {
		return header{}, nil, false
	}
	return h, data[:h.length], true
}

// assembler joins the records of a capture. A part that takes one record, as most do, stays where it is in the ring.
type assembler struct {
	wrapped []byte
	joined  [parts][]byte
}

// Read returns what was captured for a sample, which is the present record of its ring. Call Wipe once done with it, and
// Released once the ring has its bytes back.
func (p *Program) Read(ring *perf.Ring, sample *perf.Sample) Captured {
	captured, written := p.assemble(ring.Side(&p.wrapped), sample)
	p.lastRead = position{int(sample.CPU), written}
	return captured
}

// position is how far a CPU's captures have been read, or zero.
type position struct {
	cpu     int
	written uint64
}

// Released lets the program fill the room that the last capture took.
func (p *Program) Released() {
	if p.lastRead.written != 0 {
		store(p.rings, p.lastRead.cpu*ringStride+ringReadOffset, p.lastRead.written)
		p.lastRead = position{}
	}
}

func (a *assembler) assemble(side perf.SideRecords, sample *perf.Sample) (_ Captured, written uint64) {
	if len(sample.Registers) <= host.spIndex {
		return Captured{}, 0
	}
	var whole [parts][]byte
	var last header
	number := uint32(0)
	for tid, raw := range side.All() {
		h, data, ok := parseRecord(raw)
		// The records before a sample are another's if that was lost, and this one has none.
		if !ok || h.number != number || tid != sample.TID || h.sp != sample.Registers[host.spIndex] || h.offset < uint64(len(whole[h.part])) {
			return Captured{}, 0
		}
		whole[h.part], last = a.add(h, whole[h.part], data), h
		number++
	}
	captured := Captured{Stack: whole[partStack], Walked: whole[partWalked]}
	if stack := whole[partGoroutine]; len(stack) > 0 {
		captured.Goroutine = resolve.Goroutine{
			PC: last.goroutinePC, SP: last.goroutineSP, LR: last.goroutineLR, StackBase: last.goroutineSP - goroutineSlack, Stack: stack,
		}
	}
	return captured, last.written
}

func (a *assembler) add(h header, soFar, data []byte) []byte {
	if h.offset == 0 {
		return data
	} else if len(data) == 0 {
		return soFar
	}
	joined := a.joined[h.part]
	if len(joined) == 0 {
		joined = append(joined, soFar...)
	}
	for uint64(len(joined)) < h.offset {
		joined = append(joined, absent)
	}
	a.joined[h.part] = append(joined, data...)
	return a.joined[h.part]
}

// Wipe clears the copies that Read has made, since stacks hold secrets.
func (a *assembler) Wipe() {
	clear(a.wrapped)
	a.wrapped = a.wrapped[:0]
	for part, joined := range a.joined {
		clear(joined)
		a.joined[part] = joined[:0]
	}
}
