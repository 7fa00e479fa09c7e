package frame

import "golang.org/x/arch/x86/x86asm"

// A path is one way through the code, and what it has done so far. Places on the stack are counted from SP at its start.
type path struct {
	pc     uint64
	sp     int64
	lostSP bool // it has been set to something else

	fp     framePointer
	fpSlot int64 // where it was pushed to, or popped from

	// A call may not return, and then what follows is another function. Only a frame that is taken down shows that it did.
	called bool
	callSP int64
}

// framePointer is what a path has done to rbp.
type framePointer uint8

const (
	untouched framePointer = iota
	pushed                 // and is unchanged
	spilled                // it was pushed, and then overwritten
	overwritten
	popped // from a slot that was there at the start
)

// explore follows the code from an instruction until it returns, sets up a frame, or leaves one by the frame pointer.
// Each of those shows where the return address is. It tries the paths with no call first.
func explore(text func(address uint64) []byte, pc uint64, exact bool) layout {
	var found layout
	seen := map[uint64]bool{}
	ready, afterCalls := []path{{pc: pc, called: !exact}}, []path(nil)
	for len(seen) < maxInstructions {
		if len(ready) == 0 {
			if len(afterCalls) == 0 {
				break
			}
			ready, afterCalls = append(ready, afterCalls[0]), afterCalls[1:]
		}
		p := ready[len(ready)-1]
		if ready = ready[:len(ready)-1]; seen[p.pc] {
			continue
		}
		seen[p.pc] = true
		inst, ok := decodeFirst(text(p.pc))
		if !ok {
			continue
		}
		p.pc += uint64(inst.Len)
		if s, ends := p.run(inst); s.known || s.framed {
			return s
		} else if ends {
			found.leavesStack = found.leavesStack || inst.Op == x86asm.RET && p.sp < 0 // it pushes its return address
			continue
		}
		found.leavesStack = found.leavesStack || p.lostSP
		distance, direct := inst.Args[0].(x86asm.Rel)
		if inst.Op == x86asm.CALL {
			p.called, p.callSP = true, p.sp
			afterCalls = append(afterCalls, p)
			continue
		} else if direct {
			taken := p
			taken.pc += uint64(distance)
			ready = append(ready, taken)
		}
		if inst.Op != x86asm.JMP {
			ready = append(ready, p)
		}
	}
	return found
}

// run applies an instruction to the stack and frame pointers. If the path ends there, it returns what that shows.
func (p *path) run(inst x86asm.Inst) (s layout, ends bool) {
	from, addend := source(inst)
	switch op := inst.Op; {
	case op == x86asm.RET:
		return p.returnAddressAt(p.sp), true
	case op == x86asm.LEAVE, writes(inst, x86asm.RSP) && from == x86asm.RBP:
		return layout{framed: p.fp == untouched || p.fp == pushed}, true
	case writes(inst, x86asm.RBP) && from == x86asm.RSP:
		return p.setsFramePointer(p.sp + addend), true
	case op == x86asm.PUSH, op == x86asm.PUSHF, op == x86asm.PUSHFQ:
		p.sp -= 8
		// After a pop, a push of rbp is the prologue of a function that was jumped to.
		if inst.Args[0] == x86asm.RBP && p.fp == untouched {
			p.fp, p.fpSlot = pushed, p.sp
		}
	case op == x86asm.POP, op == x86asm.POPF, op == x86asm.POPFQ:
		switch {
		case inst.Args[0] != x86asm.RBP:
		case (p.fp == pushed || p.fp == spilled) && p.fpSlot == p.sp:
			p.fp = untouched
		default:
			p.fp, p.fpSlot = popped, p.sp
		}
		p.sp += 8
		p.lostSP = p.lostSP || inst.Args[0] == x86asm.RSP
	case writes(inst, x86asm.RSP):
		p.sp, p.lostSP = p.sp+addend, p.lostSP || from != x86asm.RSP
	case writes(inst, x86asm.RBP) && (p.fp == pushed || p.fp == spilled):
		p.fp = spilled
	case writes(inst, x86asm.RBP):
		p.fp = overwritten
	case op == x86asm.INT, op == x86asm.UD2, op == x86asm.HLT, op == x86asm.ENTER, op == x86asm.LJMP, op == x86asm.LRET:
		return layout{}, true
	}
	return layout{}, false
}

// setsFramePointer is for a prologue, which points it at the slot where the caller's is saved.
func (p *path) setsFramePointer(slot int64) layout {
	switch {
	case p.fp == untouched && slot >= 0 && !p.called: // it was pushed before the path began
		p.fp, p.fpSlot = popped, slot
	case p.fp != pushed && p.fp != popped || p.fpSlot != slot:
		return layout{}
	}
	return p.returnAddressAt(slot + 8)
}

func (p *path) returnAddressAt(slot int64) layout {
	hasCallersFP := p.fp == untouched || p.fp == pushed || p.fp == popped && p.fpSlot == slot-8 && p.fpSlot >= 0
	if p.lostSP || slot < 0 || p.called && slot <= p.callSP || !hasCallersFP {
		return layout{}
	}
	return layout{known: true, above: uint64(slot), savedFP: p.fp == popped}
}

// isPrologue reports whether a function sets up a frame before it branches or calls.
func isPrologue(text []byte) bool {
	var p path
	for {
		inst, ok := decodeFirst(text)
		if _, branches := inst.Args[0].(x86asm.Rel); !ok || branches || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP {
			return false
		}
		if s, ends := p.run(inst); ends {
			return s.known && s.above == 0 && inst.Op != x86asm.RET
		}
		text = text[inst.Len:]
	}
}

// traceSpill returns how many bytes one of LuaJIT's traces has added to the stack at an offset. A trace adds them at its
// head, and removes them at its tail unless it loops. A side trace starts with its parent's, and removes those too.
func traceSpill(text []byte, offset uint64) (uint64, bool) {
	var before, total int64
	for at := uint64(0); at < uint64(len(text)); {
		inst, ok := decodeFirst(text[at:])
		if !ok {
			return 0, false
		}
		if writes(inst, x86asm.RSP) {
			from, addend := source(inst)
			if from != x86asm.RSP {
				return 0, false
			}
			if total += addend; at < offset {
				before += addend
			}
		}
		at += uint64(inst.Len)
	}
	spilled := max(total, 0) - before
	return uint64(spilled), spilled >= 0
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
