package metadata

import "encoding/binary"

// maxILBytes is the size of the largest method that gets lines. The JIT optimizes none beyond 60,000.
const maxILBytes = 1 << 17

// body returns the IL of a row of MethodDef (II.25.4).
func (r *reader) body(a *Assembly, row uint32) []byte {
	const tiny, fat = 2, 3
	address := r.cell(&a.methods, int64(row), methodBody)
	at := a.place(address)
	switch header := r.u16(at); {
	case address == 0:
	case header&3 == tiny:
		return r.bytes(at+1, header&0xff>>2)
	case header&3 == fat:
		if size := r.u32(at + 4); size <= maxILBytes {
			return r.bytes(at+4*(header>>12), size)
		}
	}
	return nil
}

// kind is what an instruction does, as far as lines care.
type kind uint8

const (
	works    kind = iota
	moves         // a variable or a constant, which takes next to no code
	assigns       // to a variable
	calls         // or constructs
	branches      // or goes on
	jumps
	returns
	throws
)

type opcode struct {
	kind         kind
	operandBytes uint8
}

// longOpcode is the first byte of those that have two. In opcodes they follow the others.
const longOpcode, switchOpcode = 0xfe, 0x45

// opcodes is from ECMA-335, partition III. Those that are not listed work, and have no operand.
var opcodes = func() (all [2 * 256]opcode) {
	type run struct{ first, last int }
	for op, runs := range map[opcode][]run{
		{works, 1}: {{0x112, 0x112}, {0x119, 0x119}},
		{works, 4}: {
			{0x70, 0x72}, {0x74, 0x75}, {0x79, 0x79}, {0x7b, 0x81}, {0x8c, 0x8d}, {0x8f, 0x8f}, {0xa3, 0xa5}, {0xc2, 0xc2},
			{0xc6, 0xc6}, {0xd0, 0xd0}, {0x106, 0x107}, {0x115, 0x116}, {0x11c, 0x11c},
		},
		{moves, 0}:    {{0x00, 0x09}, {0x14, 0x1e}, {0x25, 0x26}},
		{moves, 1}:    {{0x0e, 0x0f}, {0x11, 0x12}, {0x1f, 0x1f}},
		{moves, 2}:    {{0x109, 0x10a}, {0x10c, 0x10d}},
		{moves, 4}:    {{0x20, 0x20}, {0x22, 0x22}},
		{moves, 8}:    {{0x21, 0x21}, {0x23, 0x23}},
		{assigns, 0}:  {{0x0a, 0x0d}},
		{assigns, 1}:  {{0x10, 0x10}, {0x13, 0x13}},
		{assigns, 2}:  {{0x10b, 0x10b}, {0x10e, 0x10e}},
		{calls, 4}:    {{0x28, 0x29}, {0x6f, 0x6f}, {0x73, 0x73}},
		{branches, 1}: {{0x2c, 0x37}},
		{branches, 4}: {{0x39, switchOpcode}},
		{jumps, 1}:    {{0x2b, 0x2b}, {0xde, 0xde}},
		{jumps, 4}:    {{0x38, 0x38}, {0xdd, 0xdd}},
		{returns, 0}:  {{0x2a, 0x2a}, {0xdc, 0xdc}, {0x111, 0x111}},
		{returns, 4}:  {{0x27, 0x27}},
		{throws, 0}:   {{0x7a, 0x7a}, {0x11a, 0x11a}},
	} {
		for _, r := range runs {
			for i := r.first; i <= r.last; i++ {
				all[i] = op
			}
		}
	}
	return all
}()

type instruction struct {
	offset  uint32
	kind    kind
	targets []uint32 // the offsets that it may branch to
}

// decode lists a method's instructions. It fails if the last is cut.
func decode(il []byte) (all []instruction, ok bool) {
	for at := 0; at < len(il); {
		in, number := instruction{offset: uint32(at)}, int(il[at])
		if at++; number == longOpcode && at < len(il) {
			number, at = 256+int(il[at]), at+1
		}
		size := int(opcodes[number].operandBytes)
		if number == switchOpcode && at+size <= len(il) {
			at, size = at+size, 4*int(min(binary.LittleEndian.Uint32(il[at:]), maxILBytes))
		}
		if at+size > len(il) {
			return nil, false
		}
		operand := il[at : at+size]
		if at, in.kind = at+size, opcodes[number].kind; in.kind == branches || in.kind == jumps {
			if size == 1 {
				in.targets = []uint32{uint32(at + int(int8(operand[0])))}
			}
			for ; len(operand) >= 4; operand = operand[4:] {
				in.targets = append(in.targets, uint32(at)+binary.LittleEndian.Uint32(operand))
			}
		}
		all = append(all, in)
	}
	return all, true
}
