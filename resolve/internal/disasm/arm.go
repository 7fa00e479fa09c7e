package disasm

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

func decodeARM(code []byte, vaddr uint64, symbol symbolizer) (size int, text string) {
	if len(code) < 4 {
		return asBytes(code)
	}
	if text = decodeNewerARM(binary.LittleEndian.Uint32(code)); text != "" {
		return 4, text
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return 4, fmt.Sprintf(".inst 0x%08x", binary.LittleEndian.Uint32(code))
	}
	text = arm64asm.GNUSyntax(inst)
	for _, arg := range inst.Args {
		if distance, ok := arg.(arm64asm.PCRel); ok {
			target := vaddr + uint64(distance)
			label := symbol.label(target)
			if inst.Op == arm64asm.ADRP { // a page, which is no symbol's address
				target, label = target&^0xfff, ""
			}
			text = strings.Replace(text, strings.ToLower(distance.String()), fmt.Sprintf("%#x%s", target, label), 1)
		}
	}
	return 4, text
}

// decodeNewerARM knows the later instructions that a profile is full of, and arm64asm lacks: those that sign return
// addresses and mark branch targets, and the atomic ones. It returns "" for any other.
func decodeNewerARM(word uint32) string {
	switch word {
	case 0xd503233f:
		return "paciasp"
	case 0xd503237f:
		return "pacibsp"
	case 0xd50323bf:
		return "autiasp"
	case 0xd50323ff:
		return "autibsp"
	case 0xd503219f:
		return "autia1716"
	case 0xd50320ff:
		return "xpaclri"
	case 0xd65f0bff:
		return "retaa"
	case 0xd65f0fff:
		return "retab"
	case 0xd503241f, 0xd503245f, 0xd503249f, 0xd50324df:
		return "bti" + [...]string{"", " c", " j", " jc"}[word>>6&3]
	}
	size := word >> 30
	register := func(low int) string {
		prefix := [...]string{"w", "w", "w", "x"}[size]
		if number := word >> low & 31; number != 31 {
			return fmt.Sprint(prefix, number)
		}
		return prefix + "zr"
	}
	width := [...]string{"b", "h", "", ""}[size]
	suffix := func(acquire, release int) string {
		return [...]string{"", "a"}[word>>acquire&1] + [...]string{"", "l"}[word>>release&1] + width
	}
	address := strings.Replace(fmt.Sprintf("[x%d]", word>>5&31), "x31", "sp", 1)
	operands := fmt.Sprintf(" %s, %s, %s", register(16), register(0), address)
	switch operation := word >> 12 & 15; {
	case word&0x3fa07c00 == 0x08a07c00:
		return "cas" + suffix(22, 15) + operands
	case word&0x3ffffc00 == 0x38bfc000:
		return fmt.Sprintf("ldapr%s %s, %s", width, register(0), address)
	case word&0x3f200c00 == 0x38200000 && operation <= 8:
		names := [...]string{"ldadd", "ldclr", "ldeor", "ldset", "ldsmax", "ldsmin", "ldumax", "ldumin", "swp"}
		return names[operation] + suffix(23, 22) + operands
	}
	return ""
}
