package armframe

import "github.com/proffs/proffs/resolve/internal/machinecode"

// CallBefore returns the callee of the call that a return address follows, or nil if it follows none.
func (a *Analyzer) CallBefore(returnAddress uint64) *machinecode.Callee {
	a.begin()
	pc := returnAddress - instructionSize
	call := a.instruction(pc)
	if signal, _ := a.signalFrame(machinecode.Query{PC: returnAddress}); call.op != opCall || signal != nil {
		return nil // musl's trampoline comes right after some other function, which may end in a call
	} else if call.indirect {
		return machinecode.ThroughPointer
	}
	c := a.callees[call.target(pc)]
	if c == nil {
		c = machinecode.Trace(a.image, call.target(pc), func(pc uint64) (machinecode.Flow, bool) {
			in := a.instruction(pc)
			return machinecode.Flow{
				Size: instructionSize, Next: a.successors(nil, pc, in, 0), Call: in.op == opCall, Indirect: in.op == opJump && in.indirect,
			}, a.spend(1)
		})
		a.callees[call.target(pc)] = c
		a.calleeBytes += c.Bytes()
	}
	return c
}

// successors appends where an instruction is seen to lead. depth counts the calls that the question is inside of.
func (a *Analyzer) successors(to []uint64, pc uint64, in instruction, depth int) []uint64 {
	if !in.op.endsBlock() && (in.op != opCall || a.comesBack(pc, depth)) {
		to = append(to, pc+instructionSize)
	}
	if in.op == opBranch || in.op == opJump && !in.indirect {
		to = append(to, in.target(pc))
	}
	return to
}

func (a *Analyzer) endsFunction(pc uint64) bool {
	f, named := a.image.Function(pc)
	return named && !f.Holds(pc+instructionSize)
}

// comesBack reports whether the call at pc may return.
func (a *Analyzer) comesBack(pc uint64, depth int) bool {
	const maxDepth = 3
	call := a.instruction(pc)
	if a.endsFunction(pc) {
		return false
	} else if call.indirect {
		return true
	}
	entry := call.target(pc)
	if f, named := a.image.Function(entry); named && f.Start == entry && f.NeverReturns() {
		return false
	}
	returns, known := a.returns[entry]
	if !known && depth < maxDepth {
		a.returns[entry] = true // for a recursive call
		returns, known = a.findReturn(entry, depth+1), true
		a.returns[entry] = returns
	}
	return returns || !known
}

// findReturn gives up soon: a function that never returns is short, or a loop that no code follows a call of.
func (a *Analyzer) findReturn(entry uint64, depth int) bool {
	const maxInstructions = 256
	seen := map[uint64]bool{}
	for ready := []uint64{entry}; len(ready) > 0; {
		pc := ready[len(ready)-1]
		if ready = ready[:len(ready)-1]; seen[pc] {
			continue
		}
		seen[pc] = true
		in := a.instruction(pc)
		if in.op == opReturn || in.op == opJump && in.indirect || len(seen) > maxInstructions || !a.spend(1) {
			return true
		}
		ready = a.successors(ready, pc, in, depth)
	}
	return false
}
