package metadata

import "encoding/binary"

// flow is what follows an instruction.
type flow uint8

const (
	invalid flow = iota
	goesOn
	calls
	constructs
	branches // or goes on
	jumps
	leaves // and empties the stack
)

// opcode is what an instruction does to the evaluation stack, a call's signature aside (ECMA-335 III).
type opcode struct {
	change       int8
	operandBytes uint8
	flow         flow
}

// longOpcode is the first byte of those that have two. In opcodes they follow the others.
const longOpcode, switchOpcode = 0xfe, 0x45

var opcodes = func() (all [2 * 256]opcode) {
	type run struct{ first, last int }
	for op, runs := range map[opcode][]run{
		// Loads, dup and arglist.
		{+1, 0, goesOn}: {{0x02, 0x09}, {0x14, 0x1e}, {0x25, 0x25}, {0x100, 0x100}},
		{+1, 1, goesOn}: {{0x0e, 0x0f}, {0x11, 0x12}, {0x1f, 0x1f}},
		{+1, 2, goesOn}: {{0x109, 0x10a}, {0x10c, 0x10d}},
		{+1, 4, goesOn}: {{0x20, 0x20}, {0x22, 0x22}, {0x72, 0x72}, {0x7e, 0x7f}, {0xd0, 0xd0}, {0x106, 0x106}, {0x11c, 0x11c}},
		{+1, 8, goesOn}: {{0x21, 0x21}, {0x23, 0x23}},
		// Prefixes, nop, conversions, and loads through an address or an object.
		{0, 0, goesOn}: {
			{0x00, 0x01}, {0x46, 0x50}, {0x65, 0x6e}, {0x76, 0x76}, {0x82, 0x8b}, {0x8e, 0x8e}, {0xb3, 0xba}, {0xc3, 0xc3},
			{0xd1, 0xd5}, {0xe0, 0xe0}, {0x10f, 0x10f}, {0x113, 0x114}, {0x11d, 0x11e},
		},
		{0, 1, goesOn}: {{0x112, 0x112}, {0x119, 0x119}},
		{0, 4, goesOn}: {
			{0x71, 0x71}, {0x74, 0x75}, {0x79, 0x79}, {0x7b, 0x7c}, {0x8c, 0x8d}, {0xa5, 0xa5}, {0xc2, 0xc2}, {0xc6, 0xc6},
			{0x107, 0x107}, {0x116, 0x116},
		},
		// Stores to variables, pop, arithmetic, comparisons, and loads from arrays.
		{-1, 0, goesOn}: {{0x0a, 0x0d}, {0x26, 0x26}, {0x58, 0x64}, {0x90, 0x9a}, {0xd6, 0xdb}, {0x101, 0x105}},
		{-1, 1, goesOn}: {{0x10, 0x10}, {0x13, 0x13}},
		{-1, 2, goesOn}: {{0x10b, 0x10b}, {0x10e, 0x10e}},
		{-1, 4, goesOn}: {{0x80, 0x80}, {0x8f, 0x8f}, {0xa3, 0xa3}, {0x115, 0x115}},
		// Stores through an address, and to objects, arrays and blocks.
		{-2, 0, goesOn}: {{0x51, 0x57}, {0xdf, 0xdf}},
		{-2, 4, goesOn}: {{0x70, 0x70}, {0x7d, 0x7d}, {0x81, 0x81}},
		{-3, 0, goesOn}: {{0x9b, 0xa2}, {0x117, 0x118}},
		{-3, 4, goesOn}: {{0xa4, 0xa4}},
		// call and callvirt, calli, and newobj.
		{0, 4, calls}:       {{0x28, 0x28}, {0x6f, 0x6f}},
		{-1, 4, calls}:      {{0x29, 0x29}},
		{+1, 4, constructs}: {{0x73, 0x73}},
		// Branches on one value, switch, branches on two, and br.
		{-1, 1, branches}: {{0x2c, 0x2d}},
		{-1, 4, branches}: {{0x39, 0x3a}, {switchOpcode, switchOpcode}},
		{-2, 1, branches}: {{0x2e, 0x37}},
		{-2, 4, branches}: {{0x3b, 0x44}},
		{0, 1, jumps}:     {{0x2b, 0x2b}},
		{0, 4, jumps}:     {{0x38, 0x38}},
		// ret, throw, the ends of handlers, leave and jmp.
		{0, 0, leaves}: {{0x2a, 0x2a}, {0x7a, 0x7a}, {0xdc, 0xdc}, {0x111, 0x111}, {0x11a, 0x11a}},
		{0, 1, leaves}: {{0xde, 0xde}},
		{0, 4, leaves}: {{0x27, 0x27}, {0xdd, 0xdd}},
	} {
		for _, r := range runs {
			for i := r.first; i <= r.last; i++ {
				all[i] = op
			}
		}
	}
	return all
}()

// decode returns the instruction at an offset, and the offset of the next. The operand of a switch is its distances.
func decode(il []byte, at int) (op opcode, operand []byte, next int) {
	number := int(il[at])
	if at++; number == longOpcode && at < len(il) {
		number, at = 256+int(il[at]), at+1
	}
	op = opcodes[number]
	size := int(op.operandBytes)
	if number == switchOpcode && at+size <= len(il) {
		at, size = at+size, 4*int(min(binary.LittleEndian.Uint32(il[at:]), maxILBytes))
	}
	if at+size > len(il) {
		return opcode{}, nil, 0
	}
	return op, il[at : at+size], at + size
}
