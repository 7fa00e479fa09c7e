package bpf

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/proffs/proffs/collector/internal/perf"
)

const testTID, testSP = 7, 0x7000

// side makes a side record as the kernel writes it.
func side(tid int32, h header, data []byte) []byte {
	record, _ := binary.Append(nil, binary.NativeEndian, struct {
		Type                                                       uint32
		Misc, Size                                                 uint16
		IP                                                         uint64
		PID, TID                                                   int32
		Time, CPU                                                  uint64
		RawSize, Mark, Part, Length                                uint32
		Offset, SP, Written, GoroutinePC, GoroutineSP, GoroutineLR uint64
	}{
		Size: uint16(44 + headerBytes + len(data)), TID: tid, Mark: 1<<31 | h.number, Part: h.part, Length: h.length,
		Offset: h.offset, SP: h.sp, Written: h.written, GoroutinePC: h.goroutinePC, GoroutineSP: h.goroutineSP, GoroutineLR: h.goroutineLR,
	})
	return append(record, data...)
}

func piece(number, part uint32, offset uint64, data string) []byte {
	return side(testTID, header{number, part, uint32(len(data)), offset, testSP, 99, 0x400, 0x5010, 0x500}, []byte(data))
}

func testSample() *perf.Sample {
	return &perf.Sample{TID: testTID, Registers: append(make([]uint64, host.spIndex), testSP)}
}

func TestPartsAreJoinedAndWiped(t *testing.T) {
	var a assembler
	got, written := a.assemble(slices.Concat(
		piece(0, partStack, 0, "ab"), piece(1, partStack, 2, "cd"), piece(2, partStack, 6, "ef"), piece(3, partStack, 20, ""),
		piece(4, partGoroutine, 0, "go"), piece(5, partWalked, 0, "py"), piece(6, partWalked, 2, "thon")), testSample())
	g := got.Goroutine
	if string(got.Stack) != "abcd\xff\xffef" || string(got.Walked) != "python" || written != 99 ||
		string(g.Stack) != "go" || g.PC != 0x400 || g.SP != 0x5010 || g.StackBase != 0x5000 {
		t.Errorf("got %+v, and %d written", got, written)
	}
	if a.Wipe(); bytes.Count(got.Stack, []byte{0}) != len(got.Stack) {
		t.Errorf("the copy still has %q", got.Stack)
	}
}

func TestAnotherSamplesRecordsAreNotTaken(t *testing.T) {
	for name, records := range map[string][]byte{
		"another thread's": side(testTID+1, header{length: 1, sp: testSP}, []byte("a")),
		"another moment's": side(testTID, header{length: 1, sp: testSP + 8}, []byte("a")),
		"with no start":    piece(1, partStack, 2, "a"),
		"with one missing": slices.Concat(piece(0, partStack, 0, "a"), piece(2, partStack, 2, "a")),
		"too short":        side(testTID, header{length: 9, sp: testSP}, []byte("a")),
	} {
		if got, _ := new(assembler).assemble(records, testSample()); got.Stack != nil {
			t.Errorf("%s: got %q", name, got.Stack)
		}
	}
}

func FuzzAssemble(f *testing.F) {
	f.Add(uint32(0), uint32(2), uint64(0), uint64(5), []byte("abc"))
	f.Fuzz(func(t *testing.T, part, length uint32, first, second uint64, data []byte) {
		data = data[:min(len(data), 1<<15)]
		got, _ := new(assembler).assemble(slices.Concat(
			side(testTID, header{0, part, length, first, testSP, 0, 0, 0, 0}, data),
			side(testTID, header{1, part, length, second, testSP, 0, 0, 0, 0}, data)), testSample())
		if size := len(got.Stack) + len(got.Goroutine.Stack) + len(got.Walked); size > maxPartBytes+len(data) {
			t.Errorf("two records gave %d bytes", size)
		}
	})
}
