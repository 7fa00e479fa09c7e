package armframe

import "github.com/proffs/proffs/resolve/internal/machinecode"

// forward follows the code from an address until it leaves the function, and returns the layout that is certain from
// that. If there is none, tailCall is the one that holds unless a jump through x16 or x17 is a switch statement's.
func (a *Analyzer) forward(q machinecode.Query) (certain, tailCall Layout) {
	start := newState(q.PC)
	if !q.Interrupted {
		if !a.comesBack(instructionOf(q), 0) {
			return nil, nil
		}
		start.registers[lr] = value{}
	}
	e := explorer{Analyzer: a}
	e.run(start, func(s *state, in instruction) bool {
		link, indirect := s.registers[lr], in.op == opJump && in.indirect
		switch {
		case e.varies && s.registers[sp].base == sp:
		case in.op == opReturn:
			certain = layoutAtExit(s, s.registers[in.base])
		case indirect && a.entersLazyBinding(s.pc):
			s.registers[sp] = s.registers[sp].plus(16)
			certain = layoutAtExit(s, link)
		case indirect && (in.base == lr || a.isStub(s.pc) || link.terms > 1 && s.registers[sp] != initial(sp)):
			certain = layoutAtExit(s, link) // the last is an epilogue: it has loaded the link register, and freed its frame
		case indirect && (in.base == 16 || in.base == 17) && tailCall == nil:
			tailCall = layoutAtExit(s, link)
		}
		e.done = certain != nil
		return true
	})
	return certain, tailCall
}

// layoutAtExit is for a path that goes on at pc. It is nil if that is no return, but a jump to another context.
func layoutAtExit(s *state, pc value) Layout {
	callerSP := s.registers[sp]
	// Only a register that outlives calls can keep the frame's address, and only the frame can be loaded from.
	inFrame := func(v value, loads uint8) bool {
		return v.base == sp && v.offsets[0] >= 0 || v.base == fp || calleeSaved>>v.base&1 != 0 && v.terms <= 1+loads
	}
	inRegister := pc == initial(pc.base) && pc.base != sp
	if !inFrame(callerSP, 0) && callerSP.base != sp || !inRegister && (pc.terms < 2 || pc.offsets[pc.terms-1] != 0 || !inFrame(pc, 1)) {
		return nil
	}
	if offset, ok := callerSP.from(sp); ok && offset < 0 {
		return nil
	}
	return newLayout(pc, callerSP, func(r register) value { return s.registers[r] })
}

// isStub knows the jump that ends a PLT entry or a linker's veneer: "add x16, x16, #offset; [autia1716]; br x16 or x17".
func (a *Analyzer) isStub(pc uint64) bool {
	if pc -= instructionSize; a.instruction(pc).op == opNop {
		pc -= instructionSize
	}
	return a.word(pc).is(0xffc003ff, 0x91000210)
}

// entersLazyBinding knows the jump of the PLT's first entry, which has begun with "stp x16, x30, [sp, #-16]!".
func (a *Analyzer) entersLazyBinding(pc uint64) bool {
	return a.word(pc-4*instructionSize) == 0xa9bf7bf0 && a.isStub(pc)
}

// movesStackPointer reports whether a short path from pc, with no call that does anything, adds an unknown amount to the
// stack pointer.
func (a *Analyzer) movesStackPointer(pc uint64) (moves bool) {
	e, left := explorer{Analyzer: a}, 64
	e.run(newState(pc), func(s *state, in instruction) bool {
		_, constant := s.registers[in.index].from(zr)
		moves = in.op == opAddRegister && in.dst == sp && in.number > 0 && !constant
		left--
		e.done = moves || left == 0
		return in.op != opCall || !in.indirect && a.isEmpty(in.target(s.pc))
	})
	return moves
}

// isEmpty knows a hook for debuggers.
func (a *Analyzer) isEmpty(entry uint64) bool {
	const maxNops = 2
	for pc := entry; pc-entry <= maxNops*instructionSize; pc += instructionSize {
		if op := a.instruction(pc).op; op != opNop {
			return op == opReturn
		}
	}
	return false
}
