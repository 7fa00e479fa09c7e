package armframe

import "encoding/binary"

// The encodings are those of the Arm Architecture Reference Manual, "A64 instruction set encoding". Only what moves the
// stack pointer, copies a register, or changes the flow is decoded. Of the rest it is enough to know what they overwrite.

// A register is x0 to x30, numbered as DWARF does, or one of the two meanings of 31.
type register = uint8

const (
	fp register = 29 + iota
	lr
	sp
	zr
	none // stands for a vector register, or half of a general one

	instructionSize = 4
)

type op uint8

const (
	opOther       op = iota
	opNop            // also the hints that mark a branch target, and that sign or authenticate an address
	opAdd            // dst = base + number
	opAddRegister    // dst = base + index*number
	opInsert         // movk: number replaces the 16 bits at shift
	opLoad           // of pair, at base + number
	opStore
	opSystemCall
	opCall
	opBranch // it may go to the target
	opJump
	opReturn // to base
	opTrap   // and whatever is no instruction
)

func (o op) endsBlock() bool { return o >= opJump }

type instruction struct {
	op               op
	dst, base, index register
	pair             [2]register
	shift            uint8
	indirect         bool // a call or a jump to base
	number           int32
	writeback        int32  // added to base by a load or a store
	clobbers         uint32 // bit n is set if register n gets a value that is not followed
}

// target is for a direct call, jump or branch at pc.
func (in instruction) target(pc uint64) uint64 { return pc + uint64(in.number) }

// A word is an encoded instruction.
type word uint32

func (w word) field(low, width int) uint32 { return uint32(w) >> low & (1<<width - 1) }
func (w word) signed(low, width int) int32 { return int32(w) << (32 - low - width) >> (32 - width) }
func (w word) bit(n int) bool              { return w>>n&1 != 0 }
func (w word) is(mask, want word) bool     { return w&mask == want }

// orSP and orZR read a register's number, and differ in what they make of 31.
func (w word) orSP(low int) register { return register(w.field(low, 5)) }

func (w word) orZR(low int) register {
	if r := w.orSP(low); r != sp {
		return r
	}
	return zr
}

func overwrites(registers ...register) (in instruction) {
	for _, r := range registers {
		in.clobbers |= 1 << r // zr and none are shifted out
	}
	return in
}

func wordOf(code []byte) word {
	if len(code) < instructionSize {
		return 0 // udf
	}
	return word(binary.LittleEndian.Uint32(code))
}

func decode(w word) instruction {
	switch group := w.field(25, 4); {
	case group&0b1110 == 0b1000:
		return decodeImmediate(w)
	case group&0b1110 == 0b1010:
		return decodeControl(w)
	case group&0b0101 == 0b0100:
		return decodeMemory(w)
	case group&0b0111 == 0b0101:
		return decodeRegisters(w)
	case w.is(0x5f20fc00, 0x1e200000) && 0b1000_1100>>w.field(16, 3)&1 == 0, // fmov and fcvt to a general register
		w.is(0xbfe0ec00, 0x0e002c00): // smov, umov
		return overwrites(w.orZR(0))
	case w.is(0xffa0f000, 0x04205000): // addvl and its like, which make room for scalable vectors
		return overwrites(w.orSP(0))
	case w>>16 == 0:
		return instruction{op: opTrap}
	}
	return instruction{}
}

func decodeImmediate(w word) instruction {
	wide, setsFlags := w.bit(31), w.bit(29)
	switch class := w.field(23, 3); {
	case class == 0b010 && wide && !setsFlags: // add, sub
		number := int32(w.field(10, 12) << (12 * w.field(22, 1)))
		if w.bit(30) {
			number = -number
		}
		return instruction{op: opAdd, dst: w.orSP(0), base: w.orSP(5), number: number}
	case (class == 0b010 || class == 0b011) && !setsFlags, class == 0b100 && w.field(29, 2) != 0b11: // and, orr, eor
		return overwrites(w.orSP(0))
	case class == 0b101 && !w.bit(22): // movn, movz and movk, of the low 32 bits
		shift := uint8(16 * w.field(21, 1))
		in := instruction{op: opAdd, dst: w.orZR(0), base: zr, number: int32(w.field(5, 16) << shift), shift: shift}
		if !w.bit(30) {
			in.number = ^in.number
		} else if w.bit(29) {
			in.op = opInsert
		}
		return in
	}
	return overwrites(w.orZR(0))
}

func decodeRegisters(w word) instruction {
	sign := 1 - 2*int32(w.field(30, 1))
	switch {
	case w.is(0xffe0ffe0, 0xaa0003e0): // mov
		return instruction{op: opAdd, dst: w.orZR(0), base: w.orZR(16)}
	case w.is(0xbfe06000, 0x8b206000): // add and sub with uxtx or sxtx, which can name the stack pointer
		return instruction{op: opAddRegister, dst: w.orSP(0), base: w.orSP(5), index: w.orZR(16), number: sign << w.field(10, 3)}
	case w.is(0xbfe0fc00, 0x8b000000):
		return instruction{op: opAddRegister, dst: w.orZR(0), base: w.orZR(5), index: w.orZR(16), number: sign}
	case w.is(0x3fe00000, 0x0b200000):
		return overwrites(w.orSP(0))
	case w.is(0xffff0000, 0xdac10000), // pac, aut and xpac leave the address as it is
		w.is(0x1fe00000, 0x1a400000): // ccmp, ccmn
		return instruction{}
	}
	return overwrites(w.orZR(0))
}

func decodeControl(w word) instruction {
	switch {
	case w.is(0xfc000000, 0x14000000):
		return instruction{op: opJump, number: instructionSize * w.signed(0, 26)}
	case w.is(0xfc000000, 0x94000000):
		return instruction{op: opCall, number: instructionSize * w.signed(0, 26)}
	case w.is(0x7e000000, 0x34000000), w.is(0xff000000, 0x54000000): // cbz, cbnz, b.cond
		return instruction{op: opBranch, number: instructionSize * w.signed(5, 19)}
	case w.is(0x7e000000, 0x36000000): // tbz, tbnz
		return instruction{op: opBranch, number: instructionSize * w.signed(5, 14)}
	case w.is(0xfeff0000, 0xd61f0000): // br, braa
		return instruction{op: opJump, indirect: true, base: w.orZR(5)}
	case w.is(0xfeff0000, 0xd63f0000): // blr, blraa
		return instruction{op: opCall, indirect: true, base: w.orZR(5)}
	case w.is(0xfffffc1f, 0xd65f0000):
		return instruction{op: opReturn, base: w.orZR(5)}
	case w.is(0xfffff800, 0xd65f0800): // retaa, retab
		return instruction{op: opReturn, base: lr}
	case w.is(0xffe0001f, 0xd4000001):
		return instruction{op: opSystemCall, clobbers: 1}
	case w.is(0xfffff01f, 0xd503201f):
		return instruction{op: opNop}
	case w.is(0xffe00000, 0xd5200000): // mrs
		return overwrites(w.orZR(0))
	case w.is(0xffe00000, 0xd5000000): // msr, barriers, cache maintenance
		return instruction{}
	}
	return instruction{op: opTrap}
}

func decodeMemory(w word) instruction {
	switch {
	case w.is(0x38000000, 0x28000000):
		return decodePair(w)
	case w.is(0x38000000, 0x38000000):
		return decodeSingle(w)
	case w.is(0xbe800000, 0x0c800000), w.is(0xff200400, 0xd9200400): // vectors and memory tags, with writeback
		return overwrites(w.orSP(5))
	case w.is(0x3f000000, 0x18000000) && w.field(30, 2) != 0b11, // a literal
		w.is(0x3f400000, 0x08400000): // exclusive or ordered
		return overwrites(w.orZR(0))
	}
	return instruction{}
}

// access completes a load or store, whose mode is 1 for post-index and 3 for pre-index.
func access(in instruction, w word, loads bool, offset int32, mode uint32) instruction {
	in.op, in.base, in.number = opStore, w.orSP(5), offset
	if loads {
		in.op = opLoad
	} else {
		in.clobbers = 0
	}
	if mode&1 != 0 {
		in.writeback = offset
	}
	if mode == 1 {
		in.number = 0
	}
	return in
}

func decodePair(w word) instruction {
	in, size, loads := instruction{pair: [2]register{none, none}}, w.field(30, 2), w.bit(22)
	scale := 2 + size
	switch {
	case w.bit(26): // vectors
	case size == 0b10:
		in.pair, scale = [2]register{w.orZR(0), w.orZR(10)}, 3
	case size == 0b01 && !loads: // stgp
		scale = 4
	default:
		in.clobbers, scale = overwrites(w.orZR(0), w.orZR(10)).clobbers, 2
	}
	return access(in, w, loads, w.signed(15, 7)<<scale, w.field(23, 2))
}

func decodeSingle(w word) instruction {
	in, size, operation := instruction{pair: [2]register{none, none}}, w.field(30, 2), w.field(22, 2)
	general, unsignedOffset := !w.bit(26), w.bit(24)
	prefetches, atomic := size == 0b11 && operation == 0b10, !unsignedOffset && w.bit(21) && w.field(10, 2) != 0b10
	if general && (atomic || operation != 0 && !prefetches) {
		in.clobbers = overwrites(w.orZR(0)).clobbers
	}
	if !unsignedOffset && w.bit(21) { // the address is not followed
		return in
	}
	if general && size == 0b11 && operation <= 1 {
		in.pair[0], in.clobbers = w.orZR(0), 0
	}
	if unsignedOffset {
		return access(in, w, operation != 0, int32(w.field(10, 12)<<size), 0)
	}
	return access(in, w, operation != 0, w.signed(12, 9), w.field(10, 2))
}
