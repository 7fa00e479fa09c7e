package symtab

import "debug/elf"

func aarch64() architecture {
	return architecture{
		jumpSlot:  uint32(elf.R_AARCH64_JUMP_SLOT),
		globDat:   uint32(elf.R_AARCH64_GLOB_DAT),
		irelative: uint32(elf.R_AARCH64_IRELATIVE),
		stubAlign: 4,
		stub:      aarch64Stub,
		tailJump:  aarch64TailJump,
	}
}

// aarch64Stub knows the entry
//
//	[bti c]; adrp x16, page; ldr x17, [x16, #offset]; add x16, x16, #offset; [autia1716]; br x17
func aarch64Stub(code []byte, vaddr uint64) (stub, bool) {
	const btiC, autia1716, brX17 = 0xd503245f, 0xd503219f, 0xd61f0220
	at := 0
	// take consumes the next instruction if its fixed bits are those wanted.
	take := func(mask, want uint32) (uint32, bool) {
		if at+4 > len(code) || u32(code[at:])&mask != want {
			return 0, false
		}
		at += 4
		return u32(code[at-4:]), true
	}
	const exactly = ^uint32(0)
	take(exactly, btiC)
	page := (vaddr + uint64(at)) &^ 0xfff
	adrp, isADRP := take(0x9f00001f, 0x90000010)
	ldr, isLDR := take(0xffc003ff, 0xf9400211)
	_, isADD := take(0xffc003ff, 0x91000210)
	take(exactly, autia1716)
	_, isBR := take(exactly, brX17)
	pages := signExtend(adrp>>5&0x7ffff<<2|adrp>>29&3, 21)
	slot := page + pages<<12 + uint64(ldr>>10&0xfff)*8
	return stub{start: vaddr, size: uint32(at), slot: slot}, isADRP && isLDR && isADD && isBR
}

func aarch64TailJump(code []byte, vaddr uint64) (uint64, bool) {
	for at := 0; at+4 <= len(code); at += 4 {
		inst := u32(code[at:])
		branchOrSystem, system := inst>>26&7 == 5, inst>>24 == 0xd5
		if branchOrSystem && !system {
			isB := inst>>26 == 5
			return vaddr + uint64(at) + signExtend(inst&0x3ffffff, 26)*4, isB && at+4 == len(code)
		}
	}
	return 0, false
}

func signExtend(value uint32, bits int) uint64 {
	return uint64(int64(value) << (64 - bits) >> (64 - bits))
}
