package symtab

import (
	"bytes"
	"debug/elf"

	"golang.org/x/arch/x86/x86asm"
)

const endbr64 = "\xf3\x0f\x1e\xfa"

func x86() architecture {
	return architecture{
		jumpSlot:  uint32(elf.R_X86_64_JMP_SLOT),
		globDat:   uint32(elf.R_X86_64_GLOB_DAT),
		irelative: uint32(elf.R_X86_64_IRELATIVE),
		stubAlign: 8,
		stub:      x86Stub,
		tailJump:  x86TailJump,
	}
}

// x86Stub knows these entries, of 16 bytes unless marked:
//
//	jmp *slot(%rip); push $index; jmp .plt      .plt
//	[bnd] jmp *slot(%rip); nop                  .plt.got and static programs, 8 bytes
//	endbr64; [bnd] jmp *slot(%rip); nop         .plt.sec and .plt.got with IBT
//	endbr64; push $index; [bnd] jmp .plt        .plt with IBT
func x86Stub(code []byte, vaddr uint64) (stub, bool) {
	const push, bnd, jmp, jmpSlot = "\x68", "\xf2", "\xe9", "\xff\x25"
	s := stub{start: vaddr, size: 16}
	rest, hasIBT := bytes.CutPrefix(code, []byte(endbr64))
	if len(rest) < 8 {
		return stub{}, false
	}
	if operand, ok := bytes.CutPrefix(rest, []byte(push)); ok {
		s.lazy, s.slot = true, uint64(u32(operand))
		next := bytes.TrimPrefix(operand[4:], []byte(bnd))
		return s, hasIBT && bytes.HasPrefix(next, []byte(jmp)) && len(code) >= int(s.size)
	}
	operand, ok := bytes.CutPrefix(bytes.TrimPrefix(rest, []byte(bnd)), []byte(jmpSlot))
	if !ok {
		return stub{}, false
	}
	next := operand[4:]
	s.slot = addRel32(vaddr+uint64(len(code)-len(next)), operand)
	if !hasIBT && !bytes.HasPrefix(next, []byte(push)) {
		s.size = 8
	}
	return s, len(code) >= int(s.size)
}

func x86TailJump(code []byte, vaddr uint64) (uint64, bool) {
	for rest := bytes.TrimPrefix(code, []byte(endbr64)); len(rest) > 0; {
		inst, err := x86asm.Decode(rest, 64)
		if err != nil {
			break
		}
		rest = rest[inst.Len:]
		switch offset, isRelative := inst.Args[0].(x86asm.Rel); {
		case isRelative:
			return vaddr + uint64(len(code)) + uint64(offset), inst.Op == x86asm.JMP && len(rest) == 0
		case inst.Op == x86asm.JMP, inst.Op == x86asm.CALL, inst.Op == x86asm.RET:
			return 0, false
		}
	}
	return 0, false
}
