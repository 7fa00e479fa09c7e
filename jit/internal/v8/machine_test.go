package v8

import (
	"encoding/binary"
	"testing"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	toyPC, toySP, toyFP = 0x1000, 0x7000, 0x7020
	toyCaller, toyOuter = 0x2222, 0x3333
)

// leaveText runs code on a stack that has top at its stack pointer, and toyOuter over its frame pointer. RCX is toyCaller.
func leaveText(text []byte, top uint64) (code.Cursor, bool) {
	stack, _ := binary.Append(nil, binary.LittleEndian, []uint64{top, 0, 0, 0, 0x7100, toyOuter})
	c := code.Cursor{PC: toyPC, SP: toySP, FP: toyFP, Exact: true, Registers: make([]uint64, 17), Stack: stack, StackBase: toySP}
	c.Registers[2] = toyCaller
	textAt := func(pc uint64) (some [16]byte, ok bool) {
		if ok = pc-toyPC < uint64(len(text)); ok {
			copy(some[:], text[pc-toyPC:])
		}
		return some, ok
	}
	ok := leave(&c, textAt, func(pc uint64, _ bool) bool { return pc == toyCaller || pc == toyOuter })
	return c, ok
}

func TestLeave(t *testing.T) {
	for _, c := range []struct {
		name, text  string
		top, pc, fp uint64 // no pc for a frame that cannot be left
	}{
		{"push rcx; ret", "\x51\xc3", 0, toyCaller, toyFP},
		{"pop rdx; add rsp, rbx; push rdx; ret", "\x5a\x48\x01\xdc\x52\xc3", toyCaller, toyCaller, toyFP},
		{"push in a loop; push rcx; jmp rax", "\x50\xff\xcb\x75\xfb\x51\xff\xe0", 0, toyCaller, toyFP},
		{"leave; push rax; ret", "\xc9\x50\xc3", toyCaller, toyOuter, 0x7100},
		{"push rbp; mov rbp, rsp", "\x55\x48\x89\xe5", toyCaller, toyCaller, toyFP},
		{"call; push rcx; ret", "\xe8\x00\x00\x00\x00\x51\xc3", toyCaller, 0, 0},
		{"inc ecx; push rcx; jmp rax", "\xff\xc1\x51\xff\xe0", 0, 0, 0},
		{"jmp to itself", "\xeb\xfe", toyCaller, 0, 0},
	} {
		got, ok := leaveText([]byte(c.text), c.top)
		if ok != (c.pc != 0) || ok && (got.PC != c.pc || got.FP != c.fp) {
			t.Errorf("%s: %v, at %#x with the frame %#x", c.name, ok, got.PC, got.FP)
		}
	}
}

func FuzzLeave(f *testing.F) {
	f.Add([]byte("\x5a\x48\x8d\x24\xdc\x52\xc3"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if c, ok := leaveText(text, toyCaller); ok && (c.SP < toySP || c.FP < toyFP) {
			t.Errorf("the caller is under its callee: %+v", c)
		}
	})
}
