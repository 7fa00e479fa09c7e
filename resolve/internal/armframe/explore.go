package armframe

// An explorer runs the paths from one state, and each instruction once: compiled code has one frame layout at an
// instruction however it got there. Paths with fewer calls go first, since a call may not return.
type explorer struct {
	*Analyzer
	done bool // set by a visitor to end the exploration
	// varies means that paths have met with different stack pointers, as in a loop that probes a large frame.
	varies bool
}

// run calls visit before each instruction, which ends the path by returning false.
func (e *explorer) run(start *state, visit func(*state, instruction) bool) {
	type arrival struct {
		sp    value
		calls int
	}
	seen := map[uint64]arrival{}
	var returned []*state
	for ready := []*state{start}; !e.done && len(ready)+len(returned) > 0; {
		if len(ready) == 0 {
			ready, returned = append(ready, returned[0]), returned[1:]
		}
		s := ready[len(ready)-1]
		ready = ready[:len(ready)-1]
		if first, again := seen[s.pc]; again {
			e.varies = e.varies || first.calls == s.calls && first.sp != s.registers[sp]
			continue
		}
		seen[s.pc] = arrival{s.registers[sp], s.calls}
		pc, in := s.pc, e.instruction(s.pc)
		if e.done = !e.spend(1); e.done || !visit(s, in) {
			continue
		}
		switch {
		case in.op == opJump && !in.indirect:
			s.pc = in.target(pc)
		case in.op.endsBlock(), in.op == opSystemCall && (endsThread(s) || e.endsFunction(pc)):
			continue
		case in.op == opCall:
			if s.execute(in); e.comesBack(pc, 0) {
				returned = append(returned, s)
			}
			continue
		case in.op == opBranch:
			const forkCost = 4 // so that the budget bounds memory too
			e.spend(forkCost)
			other := s.fork(in.target(pc))
			if s.pc += instructionSize; in.number <= 0 {
				s, other = other, s // a loop goes first, to show what it does to the stack before a path beyond it is believed
			}
			ready = append(ready, other)
		default:
			s.execute(in)
		}
		ready = append(ready, s)
	}
}

// Linux's numbers for system calls, which it takes in x8.
const sysExit, sysExitGroup, sysSigreturn = 93, 94, 139

func endsThread(s *state) bool {
	number, constant := s.registers[8].from(zr)
	return constant && (number == sysExit || number == sysExitGroup || number == sysSigreturn)
}
