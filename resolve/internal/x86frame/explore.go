package x86frame

import "slices"

// An explorer runs the paths from one state, and each instruction once. Compiled code has one frame layout at an
// instruction however it got there, so one path to it is enough. The most trusted goes first: paths with no call, then
// those whose calls are known to return, then the others.
type explorer struct {
	*Analyzer
	// visit is called before each instruction, and ends the path by returning false.
	visit func(*state, instruction) bool
	done  bool // set by visit to end the exploration

	seen                  map[uint64]arrival
	ready, calls, assumed []*state
	// varying has the addresses that paths reach with different depths of stack, as in a loop that pushes.
	varying []uint64
	again   bool // varying has grown, so what was found does not hold
	dynamic bool // paths have met with unrelated stack pointers, as after a conditional alloca
}

type arrival struct {
	sp      value
	assumed int
}

// run explores from what start queues. It calls start again if it has to begin anew, and reports whether it came to
// an end within its budget.
func (e *explorer) run(start func()) bool {
	const maxVarying = 8
	for len(e.varying) <= maxVarying {
		e.seen, e.ready, e.calls, e.assumed = map[uint64]arrival{}, nil, nil, nil
		e.done, e.again = false, false
		start()
		if e.drain(); !e.again {
			return e.steps >= 0
		}
	}
	return false
}

func (e *explorer) drain() {
	for !e.done && !e.again && e.steps >= 0 {
		var s *state
		switch {
		case len(e.ready) > 0:
			s, e.ready = e.ready[len(e.ready)-1], e.ready[:len(e.ready)-1]
		case len(e.calls) > 0:
			s, e.calls = e.calls[0], e.calls[1:]
			if !e.passCall(s, e.instruction(s.pc)) {
				continue
			}
		case len(e.assumed) > 0:
			s, e.assumed = e.assumed[0], e.assumed[1:]
		default:
			return
		}
		e.follow(s)
	}
}

// passCall moves s past a call, and reports whether that is known to return. If it may, s is queued.
func (e *explorer) passCall(s *state, call instruction) bool {
	s.pc += uint64(call.size)
	effect := e.effectAt(call, s.pc, 0)
	if effect.returning == never {
		return false
	}
	sp := s.registers[SP]
	s.clobber(^(e.calleeSaved() | setOf(SP)))
	s.registers[SP].offset += int64(effect.pops)
	sure := effect.returning == surely && !e.padded(s.pc)
	if !sure || !effect.leaf {
		if misaligned(sp, s.alignedSP) {
			s.shifted, s.guessed = true, s.guessed || s.assumed > 0
		}
		s.alignedSP = sp
	}
	if sure {
		return true
	}
	s.assumed++
	e.assumed = append(e.assumed, s)
	return false
}

func (e *explorer) follow(s *state) {
	for e.spend() && e.arrive(s) {
		in := e.instruction(s.pc)
		if !e.visit(s, in) {
			return
		}
		target, direct := in.target()
		switch {
		case in.op == opCall:
			e.calls = append(e.calls, s)
			return
		case in.op == opJump && direct:
			s.pc = target
		case in.op.endsBlock(), in.op == opSyscall && e.endsThread(s.registers[AX]):
			return
		case in.op.branches():
			s = e.branch(s, in, target)
		default:
			s.execute(in, e.word)
		}
	}
}

// branch queues one side of a branch and returns the other. A loop goes first, so that it shows what it does to the
// stack before a path beyond it is believed.
func (e *explorer) branch(s *state, in instruction, target uint64) *state {
	backward, compared := target <= s.pc, s.hasSPEquals
	s.hasSPEquals = false
	taken := e.fork(s, target)
	s.pc += uint64(in.size)
	switch { // a loop that probes a large frame ends when the stack pointer has come to its bottom
	case compared && in.op == opBranchIfEqual:
		taken.registers[SP] = s.spEquals
	case compared && in.op == opBranchIfUnequal:
		s.registers[SP] = s.spEquals
	}
	if backward {
		s, taken = taken, s
	}
	e.ready = append(e.ready, taken)
	return s
}

// fork charges a new path by its size, so that the budget bounds memory too.
func (e *explorer) fork(s *state, pc uint64) *state {
	const storesPerStep = 8
	e.steps -= 1 + len(s.stores)/storesPerStep
	return s.fork(pc)
}

// arrive reports whether s is the first at its instruction.
func (e *explorer) arrive(s *state) bool {
	varies := slices.Contains(e.varying, s.pc)
	first, seen := e.seen[s.pc]
	switch sp := s.registers[SP]; {
	case !seen:
		if varies {
			s.registers[SP] = s.opaque()
		}
		e.seen[s.pc] = arrival{s.registers[SP], s.assumed}
	case varies || sp == first.sp:
	case sp.base != first.sp.base:
		e.dynamic = true
	case s.assumed == first.assumed: // otherwise the later path has come through a call that does not return
		e.varying, e.again = append(e.varying, s.pc), true
	}
	return !seen
}

// endsThread knows the numbers of exit, exit_group and rt_sigreturn.
func (a *Analyzer) endsThread(number value) bool {
	final := []int64{60, 231, 15}
	if a.word == 4 {
		final = []int64{1, 252, 173}
	}
	return number.base == zero && slices.Contains(final, number.offset)
}
