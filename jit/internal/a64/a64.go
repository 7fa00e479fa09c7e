// Package a64 decodes what arm64's instructions do to the flow of control and to the general registers. x/arch's arm64asm
// does not serve, since it hides most immediates, and lacks the instructions that sign return addresses.
//
// The encodings are those of the Arm Architecture Reference Manual, chapter C4.
package a64

import "encoding/binary"

// Size is the length of every instruction.
const Size = 4

// Reg is a general register, by its DWARF number.
type Reg uint8

// The registers that have names.
const (
	FP   Reg = 29
	LR   Reg = 30
	SP   Reg = 31
	None Reg = 32 // the zero register, or one that is not a whole general register
)

// Op is a kind of instruction.
type Op uint8

// The kinds. A relative address is counted from the instruction's own.
const (
	Trap    Op = iota // it does not go on
	Other             // it only makes Writes unknown
	Add               // To = From + Imm, which is also a move
	Align             // To = From rounded down to 16
	Set               // To = Imm
	Insert            // the 16 bits of To from Shift on become those of Imm
	Address           // To = the relative address Imm
	Page              // To = the page of 4 KiB that the relative address Imm is in
	Load              // of Data from From + Imm, and then From += Step
	Store             // the same, the other way
	Jump              // to the relative address Imm
	Branch            // the same, on a condition
	Call              // of the relative address Imm
	JumpTo            // From
	CallTo            // From
	Return            // to From
)

// Inst is an instruction. The zero value is a Trap.
type Inst struct {
	Op       Op
	To, From Reg
	Data     []Reg // one register, or a pair
	Imm      int64
	Step     int64
	Shift    uint8
	Writes   []Reg // those that get a value which the other members do not tell
}

// IsCall reports whether the instruction sets the link register to its own end.
func (i Inst) IsCall() bool { return i.Op == Call || i.Op == CallTo }

// Decode returns the first instruction of some code, or a Trap if there is none.
func Decode(text []byte) Inst {
	if len(text) < Size {
		return Inst{}
	}
	switch w := word(binary.LittleEndian.Uint32(text)); {
	case w.is(0x1c000000, 0x10000000):
		return withImmediate(w)
	case w.is(0x1c000000, 0x14000000):
		return control(w)
	case w.is(0x0a000000, 0x08000000):
		return transfer(w)
	case w.is(0x0e000000, 0x0a000000):
		return withRegisters(w)
	case w.is(0x9e000000, 0):
		return Inst{}
	case w.is(0x5f20fc00, 0x1e200000) && w.bits(17, 2) != 1 && w.bits(16, 3) != 7, w.is(0xbfe0ec00, 0x0e002c00): // from a vector register
		return writes(w.reg(0))
	case w.is(0xffa0f800, 0x04205000): // SVE's addvl and addpl
		return writes(w.regOrSP(0))
	}
	return writes()
}

type word uint32

func (w word) is(mask, value word) bool { return w&mask == value }

func (w word) bits(low, count int) int64 { return int64(w >> low & (1<<count - 1)) }

func (w word) signed(low, count int) int64 { return w.bits(low, count) << (64 - count) >> (64 - count) }

func (w word) has(bit int) bool { return w>>bit&1 != 0 }

func (w word) regOrSP(low int) Reg { return Reg(w.bits(low, 5)) }

func (w word) reg(low int) Reg {
	if r := w.regOrSP(low); r != SP {
		return r
	}
	return None
}

func writes(registers ...Reg) Inst { return Inst{Op: Other, Writes: registers} }

func withImmediate(w word) Inst {
	switch {
	case w.is(0x9f000000, 0x10000000):
		return Inst{Op: Address, To: w.reg(0), Imm: w.signed(5, 19)<<2 | w.bits(29, 2)}
	case w.is(0x9f000000, 0x90000000):
		return Inst{Op: Page, To: w.reg(0), Imm: (w.signed(5, 19)<<2 | w.bits(29, 2)) << 12}
	case w.is(0xbf800000, 0x91000000):
		amount := w.bits(10, 12) << (12 * w.bits(22, 1))
		if w.has(30) {
			amount = -amount
		}
		return Inst{Op: Add, To: w.regOrSP(0), From: w.regOrSP(5), Imm: amount}
	case w.is(0xfffffc00, 0x927cec00):
		return Inst{Op: Align, To: w.regOrSP(0), From: w.reg(5)}
	case w.is(0x7f800000, 0x52800000):
		return Inst{Op: Set, To: w.reg(0), Imm: w.bits(5, 16) << (16 * w.bits(21, 2))}
	case w.is(0xff800000, 0xf2800000):
		return Inst{Op: Insert, To: w.reg(0), Imm: w.bits(5, 16), Shift: uint8(16 * w.bits(21, 2))}
	case w.is(0x1f800000, 0x12000000) && w.bits(29, 2) != 3: // a logical operation that sets no flags
		return writes(w.regOrSP(0))
	}
	return writes(w.reg(0))
}

func withRegisters(w word) Inst {
	switch {
	case w.is(0xffe0ffe0, 0xaa0003e0):
		return Inst{Op: Add, To: w.reg(0), From: w.reg(16)}
	case w.is(0x3fe00000, 0x0b200000): // add and sub with an extended register
		return writes(w.regOrSP(0))
	case w.is(0x1fe00000, 0x1a400000), w.is(0xffff0000, 0xdac10000): // ccmp; signing, which leaves the address as it is
		return writes()
	}
	return writes(w.reg(0))
}

func control(w word) Inst {
	switch {
	case w.is(0xfc000000, 0x14000000):
		return Inst{Op: Jump, Imm: Size * w.signed(0, 26)}
	case w.is(0xfc000000, 0x94000000):
		return Inst{Op: Call, Imm: Size * w.signed(0, 26)}
	case w.is(0xff000000, 0x54000000), w.is(0x7e000000, 0x34000000):
		return Inst{Op: Branch, Imm: Size * w.signed(5, 19)}
	case w.is(0x7e000000, 0x36000000):
		return Inst{Op: Branch, Imm: Size * w.signed(5, 14)}
	case w.is(0xfee00000, 0xd6000000):
		return Inst{Op: JumpTo, From: w.reg(5)}
	case w.is(0xfee00000, 0xd6200000):
		return Inst{Op: CallTo, From: w.reg(5)}
	case w.is(0xffe00000, 0xd6400000):
		return Inst{Op: Return, From: min(w.regOrSP(5), LR)} // retaa and retab name no register
	case w.is(0xffe0001f, 0xd4000001): // svc
		return writes(0)
	case w.is(0xffe00000, 0xd5200000): // mrs
		return writes(w.reg(0))
	case w.is(0xffe00000, 0xd5000000): // hints, such as paciasp and bti, and barriers
		return writes()
	}
	return Inst{}
}

func transfer(w word) Inst {
	vector := w.has(26)
	switch {
	case w.is(0x38000000, 0x28000000):
		size := int64(4) << (w.bits(30, 2) >> 1)
		if vector {
			size = 4 << w.bits(30, 2)
		}
		return access(w, w.has(22), size, w.bits(23, 2), size*w.signed(15, 7), w.reg(0), w.reg(10))
	case w.is(0x38000000, 0x38000000):
		return single(w)
	case w.is(0xbfbf0000, 0x0c9f0000): // ld1 and st1, which step past their registers
		count := map[int64]int64{0: 4, 2: 4, 4: 3, 6: 3, 7: 1, 8: 2, 10: 2}[w.bits(12, 4)]
		return Inst{Op: Add, To: w.regOrSP(5), From: w.regOrSP(5), Imm: count * 8 << w.bits(30, 1)}
	case w.is(0xbe800000, 0x0c800000): // any other such step
		return writes(w.regOrSP(5))
	case vector:
		return writes()
	case w.is(0x3f000000, 0x08000000): // exclusive and ordered; a field that is not used names the zero register
		if w.has(22) {
			return writes(w.reg(16), w.reg(10), w.reg(0))
		}
		return writes(w.reg(16))
	}
	return writes(w.reg(0))
}

func single(w word) Inst {
	size, loads := int64(1)<<w.bits(30, 2), w.bits(22, 2) != 0
	if w.has(26) && w.has(23) {
		size, loads = 16, w.has(22)
	}
	switch {
	case w.is(0x01200800, 0x00200000), w.is(0x01200c00, 0x00200c00): // atomic, or authenticated
		return writes(w.reg(0))
	case size == 8 && w.has(23): // prfm
		return writes()
	case w.has(24):
		return access(w, loads, size, 0, size*w.bits(10, 12), w.reg(0))
	case !w.has(21):
		return access(w, loads, size, w.bits(10, 2), w.signed(12, 9), w.reg(0))
	case w.has(26), !loads: // the offset is in a register
		return writes()
	}
	return writes(w.reg(0))
}

func access(w word, loads bool, size, mode, offset int64, data ...Reg) Inst {
	const postIndex, preIndex = 1, 3
	inst := Inst{Op: Store, From: w.regOrSP(5), Imm: offset}
	if loads {
		inst.Op = Load
	}
	switch mode {
	case postIndex:
		inst.Imm, inst.Step = 0, offset
	case preIndex:
		inst.Step = offset
	}
	switch {
	case w.has(26):
	case size == 8:
		inst.Data = data
	case loads:
		inst.Writes = data
	}
	return inst
}
