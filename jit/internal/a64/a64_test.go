package a64

import (
	"encoding/binary"
	"reflect"
	"testing"
)

func assemble(words ...uint32) []byte {
	text, _ := binary.Append(nil, binary.LittleEndian, words)
	return text
}

func TestDecode(t *testing.T) {
	for w, want := range map[uint32]Inst{
		0xd14007ff: {Op: Add, To: SP, From: SP, Imm: -4096},                         // sub sp, sp, #1, lsl #12
		0x910143fd: {Op: Add, To: FP, From: SP, Imm: 80},                            // add x29, sp, #80
		0xaa1e03f3: {Op: Add, To: 19, From: LR},                                     // mov x19, x30
		0x927cee9f: {Op: Align, To: SP, From: 20},                                   // and sp, x20, #-16
		0x52800080: {Op: Set, Imm: 4},                                               // mov w0, #4
		0xf2dfffe8: {Op: Insert, To: 8, Imm: 0xffff, Shift: 32},                     // movk x8, #0xffff, lsl #32
		0x70ffffa8: {Op: Address, To: 8, Imm: -9},                                   // adr x8, #-9
		0xd0ffffe1: {Op: Page, To: 1, Imm: -8192},                                   // adrp x1, #-8192
		0xa9be7bfd: {Op: Store, From: SP, Data: []Reg{FP, LR}, Imm: -32, Step: -32}, // stp x29, x30, [sp, #-32]!
		0xa90437ff: {Op: Store, From: SP, Data: []Reg{None, 13}, Imm: 64},           // stp xzr, x13, [sp, #64]
		0xa8c17bfd: {Op: Load, From: SP, Data: []Reg{FP, LR}, Step: 16},             // ldp x29, x30, [sp], #16
		0xacc17bfd: {Op: Load, From: SP, Step: 32},                                  // ldp q29, q30, [sp], #32
		0x29417bfd: {Op: Load, From: SP, Imm: 8, Writes: []Reg{FP, LR}},             // ldp w29, w30, [sp, #8]
		0xf9422788: {Op: Load, From: 28, Data: []Reg{8}, Imm: 1096},                 // ldr x8, [x28, #1096]
		0xf85f83a9: {Op: Load, From: FP, Data: []Reg{9}, Imm: -8},                   // ldur x9, [x29, #-8]
		0x3c9f0ffe: {Op: Store, From: SP, Imm: -16, Step: -16},                      // str q30, [sp, #-16]!
		0xb980043e: {Op: Load, From: 1, Imm: 4, Writes: []Reg{LR}},                  // ldrsw x30, [x1, #4]
		0x0cdf2fe0: {Op: Add, To: SP, From: SP, Imm: 32},                            // ld1 {v0.1d, v1.1d, v2.1d, v3.1d}, [sp], #32
		0x17fffffe: {Op: Jump, Imm: -8},                                             // b #-8
		0x94000400: {Op: Call, Imm: 4096},                                           // bl #4096
		0x54ffffa8: {Op: Branch, Imm: -12},                                          // b.hi #-12
		0x35000040: {Op: Branch, Imm: 8},                                            // cbnz w0, #8
		0xb647ffe1: {Op: Branch, Imm: -4},                                           // tbz x1, #40, #-4
		0xd61f0220: {Op: JumpTo, From: 17},                                          // br x17
		0xd63f0100: {Op: CallTo, From: 8},                                           // blr x8
		0xd73f0909: {Op: CallTo, From: 8},                                           // blraa x8, x9
		0xd65f03c0: {Op: Return, From: LR},                                          // ret
		0xd65f0fff: {Op: Return, From: LR},                                          // retab
		0xd4200000: {},                                                              // brk #0
		0xd4bbd5c1: {},                                                              // dcps1 #0xdeae
		0x00000007: {},                                                              // udf #7
	} {
		if got := Decode(assemble(w)); !reflect.DeepEqual(got, want) {
			t.Errorf("%08x: got %+v, want %+v", w, got, want)
		}
	}
}

// Number 31 is SP to some instructions and the zero register to others, and vector registers have the same numbers.
func TestWhatOtherInstructionsWrite(t *testing.T) {
	for w, want := range map[uint32]Reg{
		0x8b216fff: SP,   // add sp, sp, x1, lsl #3
		0x0c887fe0: SP,   // st1 {v0.1d}, [sp], x8
		0x043f57ff: SP,   // addvl sp, sp, #-1
		0xeb2863ff: None, // cmp sp, x8
		0xf1000c3f: None, // cmp x1, #3
		0xf240043f: None, // tst x1, #3
		0xf869791e: LR,   // ldr x30, [x8, x9, lsl #3]
		0xc8dffd1e: LR,   // ldar x30, [x8]
		0xc81efd01: LR,   // stlxr w30, x1, [x8]
		0xf8e1011e: LR,   // ldaddal x1, x30, [x8]
		0x9e66003e: LR,   // fmov x30, d1
		0x0e0c3c3e: LR,   // umov w30, v1.s[1]
		0x9b027c3d: FP,   // mul x29, x1, x2
		0xf829691e: None, // str x30, [x8, x9]
		0xc89ffd1e: None, // stlr x30, [x8]
		0x9e67003e: None, // fmov d30, x1
		0x9e62003e: None, // scvtf d30, x1
		0x1e62283e: None, // fadd d30, d1, d2
		0xfc69691e: None, // ldr d30, [x8, x9]
		0xf980011e: None, // prfm #30, [x8]
		0xfa42002d: None, // ccmp x1, x2, #13, eq
		0xd503233f: None, // paciasp
		0xdac133fe: None, // autiza x30
	} {
		inst, got := Decode(assemble(w)), None
		for _, r := range inst.Writes {
			got = min(got, r)
		}
		if inst.Op != Other || got != want {
			t.Errorf("%08x: got %+v, want it to write %d", w, inst, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(assemble(0xa9bf7bfd))
	f.Fuzz(func(t *testing.T, text []byte) {
		var c Constants
		if c.Execute(Decode(text), 0x1000); c.In(None) != 0 {
			t.Error("the zero register has changed")
		}
	})
}
