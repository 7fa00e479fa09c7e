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
