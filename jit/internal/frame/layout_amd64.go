package frame

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"
)

const (
	endbr64  = "\xf3\x0f\x1e\xfa"
	pushFP   = "\x55"
	setFP    = "\x48\x89\xe5" // mov rbp, rsp
	setFPAlt = "\x48\x8b\xec" // its other encoding
)

// layoutAt follows the code from an instruction to a prologue or a return, taking only unconditional jumps. At either,
// the place of the return address is certain. It gives up at anything that moves the stack by an unknown amount.
func layoutAt(whole []byte, offset int) layout {
	const maxInstructions = 128
	if offset < 0 || offset >= len(whole) {
		return layout{}
	}
	text := whole[offset:]
	if setsFP(text) {
		return layout{known: true, above: 8, savedFP: true}
	}
	var above uint64
	poppedFP := false
	for n := 0; n < maxInstructions && len(text) > 0; n++ {
		if rest, ok := bytes.CutPrefix(text, []byte(endbr64)); ok {
			text = rest
			continue
		}
		if rest, ok := bytes.CutPrefix(text, []byte(pushFP)); ok {
			return layout{known: above == 0 && setsFP(rest)}
		}
		// The decoder can misjudge the length of VEX and EVEX instructions.
		if first := text[0]; first == 0xc4 || first == 0xc5 || first == 0x62 {
			break
		}
		inst, err := x86asm.Decode(text, 64)
		if err != nil {
			break
		}
		text = text[inst.Len:]
		grows, isImmediate := inst.Args[1].(x86asm.Imm)
		distance, isRelative := inst.Args[0].(x86asm.Rel)
		switch {
		case inst.Op == x86asm.JMP && isRelative:
			target := len(whole) - len(text) + int(distance)
			if target < 0 || target >= len(whole) {
				return layout{}
			}
			text = whole[target:]
		case inst.Op == x86asm.RET:
			return layout{known: true, above: above, savedFP: poppedFP}
		case inst.Op == x86asm.POP && inst.Args[0] == x86asm.RBP && !poppedFP:
			above, poppedFP = above+8, true
		case inst.Op == x86asm.ADD && inst.Args[0] == x86asm.RSP && isImmediate && grows > 0 && !poppedFP:
			above += uint64(grows)
		case !leavesFrameAlone(inst):
			return layout{}
		}
	}
	return layout{}
}

func setsFP(text []byte) bool {
	return bytes.HasPrefix(text, []byte(setFP)) || bytes.HasPrefix(text, []byte(setFPAlt))
}

// leavesFrameAlone reports whether an instruction goes on to the next, with the stack and frame pointers unchanged.
func leavesFrameAlone(inst x86asm.Inst) bool {
	switch inst.Op {
	case 0, x86asm.CALL, x86asm.LCALL, x86asm.JMP, x86asm.LJMP, x86asm.LRET, x86asm.INT, x86asm.UD2, x86asm.HLT,
		x86asm.PUSH, x86asm.POP, x86asm.PUSHF, x86asm.POPF, x86asm.PUSHFQ, x86asm.POPFQ, x86asm.ENTER, x86asm.LEAVE,
		x86asm.XCHG:
		return false
	case x86asm.CMP, x86asm.TEST:
		return true
	}
	switch inst.Args[0] {
	case x86asm.RSP, x86asm.ESP, x86asm.RBP, x86asm.EBP:
		return false
	}
	return true
}

// trampolineLayout knows CPython's trampoline in its two forms, each with or without a leading endbr64.
func trampolineLayout(size, offset uint64) layout {
	const (
		pushing  = 8  // push rbp; mov rbp, rsp; call rcx; pop rbp; ret
		aligning = 11 // sub rsp, 8; call rcx; add rsp, 8; ret
	)
	var first uint64
	if size == pushing+uint64(len(endbr64)) || size == aligning+uint64(len(endbr64)) {
		first = uint64(len(endbr64))
	}
	switch form := size - first; {
	case form != pushing && form != aligning:
		return layout{}
	case offset <= first || offset == size-1:
		return layout{known: true}
	default:
		return layout{known: true, above: 8, savedFP: form == pushing}
	}
}
