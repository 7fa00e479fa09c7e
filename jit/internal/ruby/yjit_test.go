package ruby

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// image is a process whose memory starts at the address 0.
type image []byte

func (m image) Read(spans ...remote.Span) error {
	for _, span := range spans {
		if span.Address > uint64(len(m)) || copy(span.Into, m[span.Address:]) < len(span.Into) {
			return os.ErrInvalid
		}
	}
	return nil
}

func TestLeavingYJITCode(t *testing.T) {
	const base, back, handler, unreadable, library, otherFP = 0x70000, 0x2002, 0x2100, 0x8000, 0xa010, 0x77
	text := make(image, 0x3000)
	copy(text[back-2:], "\xff\xd0") // call *%rax
	for _, c := range []struct {
		name       string
		stack      []uint64
		fp, wantSP uint64 // the latter is 0 if it must not step
	}{
		{"in a method", []uint64{1, 2, 3, back}, otherFP, base + 32},
		{"with a handler's address saved", []uint64{1, handler, 3, back}, otherFP, base + 32},
		{"with registers pushed for a call", []uint64{8, 9, 1, 2, 3, back}, otherFP, base + 48},
		{"with a frame pointer", []uint64{1, 2, 3, base + 32, otherFP, back}, base + 32, base + 48},
		{"called by a library", []uint64{1, library, 3, back}, otherFP, 0},
		{"once the process has gone", []uint64{1, unreadable, 3, back}, otherFP, 0},
		{"with a cut stack", []uint64{1, 2, 3}, otherFP, 0},
	} {
		entries := newJITEntries(text)
		entries.arch = code.AMD64
		entries.maps = code.MappingList{{Start: 0xa000, End: 0xb000, Path: "/lib/libv8.so"}}
		cursor := code.Cursor{SP: base, FP: c.fp, StackBase: base}
		cursor.Stack, _ = binary.Append(nil, binary.LittleEndian, c.stack)
		stepped := entries.leave(&cursor, toyRuby)
		if stepped != (c.wantSP != 0) || stepped && (cursor.PC != back || cursor.SP != c.wantSP || cursor.FP != otherFP) {
			t.Errorf("%s: stepped is %v, to PC %#x, SP %#x and FP %#x", c.name, stepped, cursor.PC, cursor.SP, cursor.FP)
		}
	}
}

func TestLeavingYJITCodeOnARM64(t *testing.T) {
	const base, back, outerBack, inJIT, signed = 0x70000, 0x2004, 0x2104, 0x90000, 0x55 << 48
	text := make(image, 0x3000)
	binary.LittleEndian.PutUint32(text[back-4:], 0xd63f0040) // blr x2
	copy(text[outerBack-4:], text[back-4:back])
	for _, c := range []struct {
		name  string
		stack []uint64 // up to the caller's frame
		fp    uint64
		lr    uint64
	}{
		{"at its entry", nil, base, back},
		{"once it has pushed", []uint64{base + 16, back | signed}, base + 16, back | signed},
		{"before its first call", []uint64{1, 0, base + 32, back}, base + 16, back},
		{"after a call", []uint64{1, 0, base + 32, back | signed}, base + 16, inJIT},
	} {
		entries := newJITEntries(text)
		entries.arch = code.ARM64
		cursor := code.Cursor{SP: base, FP: c.fp, StackBase: base, Exact: true, Registers: []uint64{30: c.lr}}
		cursor.Stack, _ = binary.Append(nil, binary.LittleEndian, append(c.stack, 0, outerBack))
		want := base + 8*uint64(len(c.stack))
		if !entries.leave(&cursor, toyRuby) || cursor.PC != back || cursor.SP != want || cursor.FP != want {
			t.Errorf("%s: got PC %#x, SP %#x and FP %#x", c.name, cursor.PC, cursor.SP, cursor.FP)
		}
	}
}
