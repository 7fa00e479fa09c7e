package frame

import (
	"encoding/binary"
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
)

const (
	push         = 0xa9bf7bfd // stp x29, x30, [sp, #-16]!
	setFP        = 0x910003fd // mov x29, sp
	setSP        = 0x910003bf // mov sp, x29
	pop          = 0xa8c17bfd // ldp x29, x30, [sp], #16
	call         = 0xd63f0060 // blr x3
	jump         = 0xd61f0060 // br x3
	ret          = 0xd65f03c0 // ret
	spin         = 0x14000000 // b #0
	sign         = 0xd503233f // paciasp
	check        = 0xd50323bf // autiasp
	pushLR       = 0xf81e0ffe // str x30, [sp, #-32]!
	popLR        = 0xf84207fe // ldr x30, [sp], #32
	popElsewhere = 0xf840869e // ldr x30, [x20], #8
	drop         = 0x910083ff // add sp, sp, #32
	skip         = 0xb4000040 // cbz x0, #8
)

func assemble(words ...uint32) []byte {
	text, _ := binary.Append(nil, binary.LittleEndian, words)
	return text
}

func TestStepOnARM64(t *testing.T) {
	const sp, fp, inLR, onTop, outer, signed = 0x7000, 0x7020, 0x1100, 0x1200, 0x1300, 0x55 << 48
	text, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(text) }()
	for _, c := range []struct {
		what   string
		text   []uint32
		called bool      // the PC is a return address
		top    [2]uint64 // of the stack
		want   code.Unwind
		pc, sp uint64
	}{
		{"a leaf", []uint32{ret}, false, [2]uint64{}, code.Stepped, inLR, sp},
		{"a leaf whose first way is a loop", []uint32{skip, spin, ret}, false, [2]uint64{}, code.Stepped, inLR, sp},
		{"before a prologue", []uint32{sign, push, setFP, spin}, false, [2]uint64{}, code.Stepped, inLR, sp},
		{"within a prologue", []uint32{setFP, call, setSP, pop, ret}, false, [2]uint64{fp, onTop | signed}, code.Stepped, onTop, sp + 16},
		{"in a frame", []uint32{call, setSP, pop, check, ret}, false, [2]uint64{onTop, onTop}, code.ByFramePointer, 0, 0},
		{"before arguments are dropped", []uint32{pop, drop, ret}, false, [2]uint64{fp, onTop}, code.Stepped, onTop, sp + 16},
		{"before a frame with no pointer", []uint32{pushLR, call, popLR, ret}, false, [2]uint64{}, code.Stepped, inLR, sp},
		{"in a frame with no pointer", []uint32{popLR, ret}, true, [2]uint64{onTop}, code.Stepped, onTop, sp + 32},
		{"a loop of calls", []uint32{call, spin}, false, [2]uint64{}, code.ByFramePointer, 0, 0},
		{"a loop of calls over a return address", []uint32{call, spin}, false, [2]uint64{onTop | signed}, code.Stuck, 0, 0},
		{"a loop that may be a leaf", []uint32{spin}, false, [2]uint64{}, code.Stuck, 0, 0},
		{"a jump to anywhere", []uint32{jump}, false, [2]uint64{}, code.Stuck, 0, 0},
		{"a return by another stack", []uint32{popElsewhere, ret}, true, [2]uint64{}, code.Stuck, 0, 0},
		{"a return to no code", []uint32{popLR, ret}, true, [2]uint64{0x9999}, code.Stuck, 0, 0},
	} {
		clear(text)
		copy(text, assemble(c.text...))
		r := NewReader(code.PID(os.Getpid()))
		r.arch = code.ARM64
		cursor := code.Cursor{PC: uint64(uintptr(unsafe.Pointer(&text[0]))), SP: sp, FP: fp, StackBase: sp, Exact: !c.called}
		cursor.Stack, _ = binary.Append(nil, binary.LittleEndian, []uint64{c.top[0], c.top[1], 0, 0, 0x7100, outer})
		if cursor.Exact {
			cursor.Registers = []uint64{30: inLR | signed, 32: 0}
		}
		got := r.Step(&cursor, Function{}, code.MappingList{{Start: 0x1000, End: 0x2000}})
		if got != c.want || got == code.Stepped && (cursor.PC != c.pc || cursor.SP != c.sp || cursor.FP != fp) {
			t.Errorf("%s: unwind %d, to PC %#x, SP %#x and FP %#x", c.what, got, cursor.PC, cursor.SP, cursor.FP)
		}
	}
}

func textOf(function []byte) func(uint64) []byte {
	return func(at uint64) []byte { return function[min(at, uint64(len(function))):] }
}

func TestTrampolineOnARM64(t *testing.T) {
	for _, text := range [][]byte{assemble(push, setFP, call, pop, ret), assemble(sign, push, setFP, call, pop, check, ret)} {
		for offset := uint64(0); offset < uint64(len(text)); offset += 4 {
			if got, known := trampolineExit(uint64(len(text)), offset); !known || got != ExitsAt(textOf(text), offset, true).Return {
				t.Errorf("at %d of %d bytes: %+v, %v", offset, len(text), got, known)
			}
		}
	}
}

func FuzzExitsAt(f *testing.F) {
	f.Add(assemble(skip, push, setFP, call, pop, ret))
	f.Fuzz(func(t *testing.T, text []byte) {
		isPrologueARM64(text)
		exits := ExitsAt(textOf(text), 0, false)
		if _, known := exits.Return.PC.At(&code.Cursor{Registers: []uint64{30: 1}}); known && exits.Return.PC.Loads > 0 {
			t.Errorf("%+v reads a stack that is not there", exits.Return)
		}
	})
}
