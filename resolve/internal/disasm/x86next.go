package disasm

import "golang.org/x/arch/x86/x86asm"

// NextX86 decodes the first instruction of code, in 32-bit or 64-bit mode. Of vector instructions, hints and others
// that x86asm does not know it gives only the length, with no Op. The length is 0 if code starts with no instruction.
func NextX86(code []byte, bits int) x86asm.Inst {
	var padded [2 * maxX86Size]byte
	copy(padded[:maxX86Size], code)
	shape, measured := measure(padded[:])
	if measured && bits == 32 {
		measured = holdsIn32Bits(padded[:], shape)
	}
	inst := x86asm.Inst{Len: shape.size}
	if !measured || !shape.vector {
		decoded, err := x86asm.Decode(padded[:], bits)
		switch known := err == nil && decoded.Op != 0; {
		case known && (!measured || decoded.Len == shape.size):
			inst = decoded
		case !measured && padded[0]&0xf8 == 0xd8: // x87
			inst.Len = 1 + modRMSize(padded[1], padded[2])
		case !measured:
			return x86asm.Inst{}
		}
	}
	if inst.Len > len(code) {
		return x86asm.Inst{}
	}
	return inst
}

// holdsIn32Bits reports whether a shape is right in 32-bit mode too. There the bytes of REX are inc and dec, and those
// of VEX and EVEX are old instructions unless the next byte has its two top bits set.
func holdsIn32Bits(code []byte, s shape) bool {
	for _, prefix := range code[:s.prefixes] {
		if prefix&0xf0 == 0x40 {
			return false
		}
	}
	return !s.vector || code[s.prefixes+1] >= 0xc0
}
