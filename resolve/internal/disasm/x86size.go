package disasm

import "strings"

// Opcode maps, numbered as in a VEX prefix.
const (
	map0F    = 1
	map0F38  = 2
	map0F3A  = 3
	mapXOP8  = 8
	mapXOP10 = 10
)

// shape is what the encoding tells of an instruction, whichever one it is.
type shape struct {
	size, prefixes   int
	vector           bool // VEX, EVEX or XOP
	opcodeMap, modRM byte
}

// measure handles instructions outside the one-byte opcode map, which is where processors gain new ones.
func measure(code []byte) (s shape, ok bool) {
	for s.prefixes < maxX86Size && isPrefix(code[s.prefixes]) {
		s.prefixes++
	}
	var escape int
	first, second := code[s.prefixes], code[s.prefixes+1]
	switch {
	case first == 0xc5: // VEX
		s.opcodeMap, escape = map0F, 2
	case first == 0xc4, first == 0x8f && second&0x1f >= mapXOP8: // VEX, XOP
		s.opcodeMap, escape = second&0x1f, 3
	case first == 0x62: // EVEX
		s.opcodeMap, escape = second&7, 4
	case first == 0x0f && second == 0x38:
		s.opcodeMap, escape = map0F38, 2
	case first == 0x0f && second == 0x3a:
		s.opcodeMap, escape = map0F3A, 2
	case first == 0x0f:
		s.opcodeMap, escape = map0F, 1
	default:
		return shape{}, false
	}
	s.vector, s.size = first != 0x0f, s.prefixes+escape+1
	opcode, legacy := code[s.size-1], escape == 1
	switch {
	case legacy && opcode&0xf0 == 0x80: // conditional jumps
		s.size += 4
	case legacy && takesNoOperands(opcode), s.opcodeMap == map0F && opcode == 0x77: // the latter is vzeroupper
	default:
		s.modRM = code[s.size]
		s.size += modRMSize(s.modRM, code[s.size+1]) + immediateSize(s.opcodeMap, opcode, legacy)
	}
	s.size = min(s.size, maxX86Size)
	return s, true
}

func isPrefix(b byte) bool {
	const legacyPrefixes = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"
	return b&0xf0 == 0x40 || strings.IndexByte(legacyPrefixes, b) >= 0
}

// takesNoOperands tells the opcodes after 0F that have no ModRM byte: syscall, ud2, rdtsc, cpuid, bswap and so on.
func takesNoOperands(opcode byte) bool {
	return 0x04 <= opcode && opcode <= 0x0c || opcode == 0x0e || opcode&0xf8 == 0x30 || opcode&0xf8 == 0xc8 ||
		0xa0 <= opcode && opcode <= 0xa2 || 0xa8 <= opcode && opcode <= 0xaa
}

// modRMSize counts the ModRM byte, and the SIB byte and displacement that it calls for.
func modRMSize(modRM, sib byte) int {
	size, mode, base := 1, modRM>>6, modRM&7
	if mode != 3 && base == 4 {
		size, base = 2, sib&7
	}
	switch {
	case mode == 1:
		return size + 1
	case mode == 2, mode == 0 && base == 5:
		return size + 4
	}
	return size
}

func immediateSize(opcodeMap, opcode byte, legacy bool) int {
	switch opcodeMap {
	case map0F:
		switch opcode {
		case 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6: // shuffles, shifts, comparisons, inserts
			return 1
		case 0x0f, 0xa4, 0xac, 0xba: // 3DNow!, double shifts, bit tests
			if legacy {
				return 1
			}
		}
	case map0F3A, mapXOP8:
		return 1
	case mapXOP10:
		return 4
	}
	return 0
}
