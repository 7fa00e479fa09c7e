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

// leaveText runs code on a stack that has top at its stack pointer, and toyOuter over its frame pointer. RCX, or the
// link register, is toyCaller.
func leaveText(arch code.Arch, text []byte, top uint64) (code.Cursor, bool) {
	stack, _ := binary.Append(nil, binary.LittleEndian, []uint64{top, 0, 0, 0, 0x7100, toyOuter})
	c := code.Cursor{PC: toyPC, SP: toySP, FP: toyFP, Exact: true, Registers: make([]uint64, 33), Stack: stack, StackBase: toySP}
	c.Registers[2], c.Registers[30] = toyCaller, toyCaller
	textAt := func(pc uint64) (some [16]byte, ok bool) {
		if ok = pc-toyPC < uint64(len(text)); ok {
			copy(some[:], text[pc-toyPC:])
		}
		return some, ok
	}
	ok := leavers[arch](&c, textAt, func(pc uint64, _ bool) bool { return pc == toyCaller || pc == toyOuter })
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
		got, ok := leaveText(code.AMD64, []byte(c.text), c.top)
		if ok != (c.pc != 0) || ok && (got.PC != c.pc || got.FP != c.fp) {
			t.Errorf("%s: %v, at %#x with the frame %#x", c.name, ok, got.PC, got.FP)
		}
	}
}

func TestLeaveOnARM64(t *testing.T) {
	const (
		jump  = 0xd61f0220 // br x17
		call  = 0xd63f0220 // blr x17
		setSP = 0x910003bf // mov sp, x29
		pop   = 0xa8c17bfd // ldp x29, x30, [sp], #16
		drop  = 0x8b216fff // add sp, sp, x1, lsl #3
		table = 0x10000051 // adr x17, #8
		ret   = 0xd65f03c0 // ret
	)
	for _, c := range []struct {
		name   string
		text   []uint32
		pc, fp uint64
	}{
		{"a handler's dispatch", []uint32{jump}, toyCaller, toyFP},
		{"dropping any number of arguments", []uint32{drop, ret}, toyCaller, toyFP},
		{"a tail call from a frame", []uint32{call, setSP, pop, jump}, toyOuter, 0x7100},
		{"a switch in a frame", []uint32{table, jump, setSP, pop, drop, ret}, toyOuter, 0x7100},
		{"a jump after a call", []uint32{call, jump}, 0, 0},
	} {
		text, _ := binary.Append(nil, binary.LittleEndian, c.text)
		if got, ok := leaveText(code.ARM64, text, 0); ok != (c.pc != 0) || ok && (got.PC != c.pc || got.FP != c.fp) {
			t.Errorf("%s: %v, at %#x with the frame %#x", c.name, ok, got.PC, got.FP)
		}
	}
}

func FuzzLeave(f *testing.F) {
	f.Add([]byte("\x5a\x48\x8d\x24\xdc\x52\xc3"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if c, ok := leaveText(code.AMD64, text, toyCaller); ok && (c.SP < toySP || c.FP < toyFP) {
			t.Errorf("the caller is under its callee: %+v", c)
		}
	})
}
