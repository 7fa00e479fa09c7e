package frame

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"
)

const endbr64 = "\xf3\x0f\x1e\xfa"

// decodeFirst returns the first instruction of text. Those that x86asm does not know or can misjudge become a NOP of the
// same length, since they leave the stack alone.
func decodeFirst(text []byte) (x86asm.Inst, bool) {
	if bytes.HasPrefix(text, []byte(endbr64)) {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, true
	}
	if len(text) > 0 && (text[0] == 0xc5 || text[0] == 0xc4 || text[0] == 0x62) {
		size := vectorSize(text)
		return x86asm.Inst{Op: x86asm.NOP, Len: size}, size <= len(text)
	}
	inst, err := x86asm.Decode(text, 64)
	return inst, err == nil && inst.Op != 0
}

// vectorSize measures an instruction with a VEX or EVEX prefix.
func vectorSize(text []byte) int {
	var b [16]byte
	copy(b[:], text)
	prefix, opcodeMap := 2, byte(1)
	switch b[0] {
	case 0xc4:
		prefix, opcodeMap = 3, b[1]&0x1f
	case 0x62:
		prefix, opcodeMap = 4, b[1]&7
	}
	opcode, modRM, size := b[prefix], b[prefix+1], prefix+2
	if opcodeMap == 1 && opcode == 0x77 { // vzeroupper has no operands
		return prefix + 1
	}
	mode, base := modRM>>6, modRM&7
	if mode != 3 && base == 4 { // a SIB byte follows
		base, size = b[size]&7, size+1
	}
	switch {
	case mode == 1:
		size++
	case mode == 2, mode == 0 && base == 5:
		size += 4
	}
	if opcodeMap == 3 || opcodeMap == 1 && (opcode&^3 == 0x70 || opcode == 0xc2 || 0xc4 <= opcode && opcode <= 0xc6) {
		size++ // an immediate
	}
	return size
}

// writes reports whether an instruction's result goes to a 64-bit register, or to its lower half.
func writes(inst x86asm.Inst, register x86asm.Reg) bool {
	is := func(arg x86asm.Arg) bool { return arg == register || arg == register-x86asm.RAX+x86asm.EAX }
	switch inst.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.PUSH, x86asm.CALL, x86asm.JMP:
		return false
	case x86asm.XCHG:
		return is(inst.Args[0]) || is(inst.Args[1])
	}
	return is(inst.Args[0])
}

// source returns the register and the constant whose sum an instruction computes, or 0 if it does anything else.
func source(inst x86asm.Inst) (x86asm.Reg, int64) {
	to, _ := inst.Args[0].(x86asm.Reg)
	switch from := inst.Args[1].(type) {
	case x86asm.Imm:
		switch inst.Op {
		case x86asm.ADD:
			return to, int64(from)
		case x86asm.SUB:
			return to, -int64(from)
		}
	case x86asm.Reg:
		if inst.Op == x86asm.MOV {
			return from, 0
		}
	case x86asm.Mem:
		if inst.Op == x86asm.LEA && from.Index == 0 {
			return from.Base, int64(int32(from.Disp))
		}
	}
	return 0, 0
}
