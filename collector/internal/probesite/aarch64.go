package probesite

import "encoding/binary"

var arm64 = architecture{arguments: []Register{0, 1, 2, 3, 4, 5}, decode: decodeARM64, targets: arm64Targets}

const arm64LR, arm64SP = 30, 31

// decodeARM64 takes as emulated what the kernel's arch/arm64/kernel/probes/decode-insn.c simulates.
func decodeARM64(code []byte, address uint64) instruction {
	if len(code) < 4 {
		return instruction{flow: unknown}
	}
	word := binary.LittleEndian.Uint32(code)
	is := func(mask, value uint32) bool { return word&mask == value }
	signed := func(from, bits int) uint64 { return uint64(int64(int32(word<<(32-from-bits)) >> (32 - bits))) }
	rd, rn, rm := word&31, word>>5&31, word>>16&31
	in := instruction{length: 4}
	switch {
	case is(0xfc000000, 0x14000000): // b
		in.emulated, in.flow, in.target = true, jumps, address+4*signed(0, 26)
	case is(0xff000010, 0x54000000), is(0x7e000000, 0x34000000): // b.cond, cbz, cbnz
		in.emulated, in.flow, in.target = true, branches, address+4*signed(5, 19)
	case is(0x7e000000, 0x36000000): // tbz, tbnz
		in.emulated, in.flow, in.target = true, branches, address+4*signed(5, 14)
	case is(0xfffffc1f, 0xd65f0000): // ret
		in.emulated, in.flow = true, returns
	case is(0xfffffc1f, 0xd61f0000): // br
		in.emulated, in.flow = true, unknown
	case is(0xfc000000, 0x94000000), is(0xfffffc1f, 0xd63f0000): // bl, blr
		in.emulated = true
	case is(0xfe000000, 0xd6000000): // a branch that authenticates its pointer, which takes no probe
		in.flow = unknown
	case is(0xffe0001f, 0xd4200000), word>>16 == 0: // brk, udf
		in.flow = traps
	case is(0x1f000000, 0x10000000): // adr, adrp
		in.emulated = true
		if is(0x8000001f, 0x80000010) && len(code) >= 8 { // a PLT entry: adrp x16, and ldr x17 from there
			if load := binary.LittleEndian.Uint32(code[4:]); load&0xffc003ff == 0xf9400211 {
				in.slot = address&^0xfff + (signed(5, 19)<<2|uint64(word>>29&3))<<12 + 8*uint64(load>>10&0xfff)
			}
		}
	case is(0xfffff01f, 0xd503201f): // a hint. Those but nop and bti sign the return address
		in.plain, in.changesFrame = true, word != 0xd503201f && !is(0xffffff3f, 0xd503241f)
	case is(0xffe0ffe0, 0xaa0003e0): // mov
		in.plain, in.writes, in.copies = true, 1<<rd, 1<<rm
	case is(0x3f00001f, 0x3100001f), is(0x3f00001f, 0x2b00001f), is(0x7f80001f, 0x7200001f), is(0x7f00001f, 0x6a00001f): // cmp, cmn, tst
		in.plain = true
	case is(0x1c000000, 0x10000000), is(0x0e000000, 0x0a000000), is(0xfff00000, 0xd5300000): // arithmetic, and mrs
		in.plain, in.writes = true, 1<<rd
	case is(0x3fc00000, 0x39400000), is(0x3fe00c00, 0x38600800): // ldr with an offset
		in.plain, in.writes = true, 1<<rd
	case is(0x3fc00000, 0x39000000), is(0x3bc00000, 0x29000000): // str and stp with an offset
		in.plain = true
	case is(0x3fe00c00, 0x38000c00), is(0x3bc00000, 0x29800000): // those that also move their base
		in.plain, in.writes = true, 1<<rn
	}
	in.changesFrame = in.changesFrame || in.writes&(1<<arm64LR|1<<arm64SP) != 0
	return in
}

func arm64Targets(code []byte, address uint64, visit func(uint64)) {
	for at := 0; at < len(code); at += 4 {
		if in := decodeARM64(code[at:], address+uint64(at)); in.flow == branches || in.flow == jumps {
			visit(in.target)
		}
	}
}
