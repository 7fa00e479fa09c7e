package x86frame

import "github.com/proffs/proffs/resolve/internal/machinecode"

// returning says whether a call comes back.
type returning uint8

const (
	never returning = iota
	maybe           // it leaves the image, or goes through a pointer
	surely
)

type callEffect struct {
	returning returning
	pops      uint16 // bytes of arguments
	leaf      bool   // no call was seen in it, so compilers need not align the stack for it
}

// effectAt says whether a call comes back to the address next. depth counts the calls that the question is inside of.
func (a *Analyzer) effectAt(call instruction, next uint64, depth int) callEffect {
	if f, ok := a.image.Function(next - 1); ok && !f.Holds(next) {
		return callEffect{returning: never}
	}
	return a.effectOf(call, depth)
}

func (a *Analyzer) effectOf(call instruction, depth int) callEffect {
	target, direct := call.target()
	if !direct {
		return callEffect{returning: maybe}
	}
	effect, known := a.returns[target]
	if !known {
		const maxDepth = 8
		if depth == maxDepth {
			return callEffect{returning: maybe}
		}
		a.returns[target] = callEffect{returning: maybe} // for a recursive call
		effect = a.findReturn(target, depth+1)
		a.returns[target] = effect
	}
	return effect
}

// findReturn looks for a way from a function's entry to a return, through as few calls as it can.
func (a *Analyzer) findReturn(entry uint64, depth int) callEffect {
	if f, ok := a.image.Function(entry); ok && f.Start == entry && f.NeverReturns() {
		return callEffect{returning: never}
	}
	seen := map[uint64]bool{}
	var calls, assumed []uint64
	found, level, leaf := never, surely, true
	for ready := []uint64{entry}; ; {
		for len(ready) > 0 {
			pc := ready[len(ready)-1]
			if ready = ready[:len(ready)-1]; seen[pc] {
				continue
			}
			if seen[pc] = true; !a.spend() {
				return callEffect{returning: maybe}
			}
			in := a.instruction(pc)
			switch _, direct := in.target(); {
			case in.op == opReturn:
				return callEffect{level, uint16(in.src.number), leaf}
			case in.op == opCall:
				calls, leaf = append(calls, pc), false
			case in.op == opJump && !direct:
				if f, ok := a.image.Function(pc); !ok || !f.Stub || !f.NeverReturns() {
					found = maybe
				}
			default:
				ready = successors(ready, pc, in)
			}
		}
		switch {
		case len(calls) > 0:
			call := a.instruction(calls[0])
			next := calls[0] + uint64(call.size)
			switch calls = calls[1:]; a.effectAt(call, next, depth).returning {
			case surely:
				ready = append(ready, next)
			case maybe:
				assumed = append(assumed, next)
			}
		case len(assumed) > 0:
			ready, assumed, level = assumed, nil, maybe
		default:
			return callEffect{returning: found}
		}
	}
}

// successors appends where an instruction is seen to lead, taking a call to return.
func successors(to []uint64, pc uint64, in instruction) []uint64 {
	if target, direct := in.target(); direct && (in.op == opJump || in.op.branches()) {
		to = append(to, target)
	}
	if !in.op.endsBlock() {
		to = append(to, pc+uint64(in.size))
	}
	return to
}

// skipPadding returns the first address from pc on that holds no nop.
func (a *Analyzer) skipPadding(pc uint64) uint64 {
	const maxPadding = 64
	for limit := pc + maxPadding; pc < limit && a.instruction(pc).op == opNop; {
		pc += uint64(a.instruction(pc).size)
	}
	return pc
}

// padded reports whether nops lead from pc to where a function could start.
func (a *Analyzer) padded(pc uint64) bool {
	end := a.skipPadding(pc)
	return end != pc && end%16 == 0
}

// callBefore finds a call instruction that ends at an address.
func (a *Analyzer) callBefore(address uint64) (instruction, bool) {
	const direct, indirect = 0xe8, 0xff
	for _, size := range [...]uint64{5, 2, 3, 6, 4, 7} { // without prefixes
		code := a.image.Code(address - size)
		if len(code) == 0 || code[0] != direct && code[0] != indirect {
			continue
		}
		in := a.instruction(address - size)
		if target, isDirect := in.target(); in.op == opCall && uint64(in.size) == size && (!isDirect || len(a.image.Code(target)) > 0) {
			return in, true
		}
	}
	return instruction{}, false
}

// CallBefore returns the callee of the call that a return address follows, or nil if it follows none.
func (a *Analyzer) CallBefore(returnAddress uint64) *machinecode.Callee {
	a.begin()
	call, ok := a.callBefore(returnAddress)
	if !ok {
		return nil
	}
	target, direct := call.target()
	if !direct {
		return machinecode.ThroughPointer
	}
	c := a.callees[target]
	if c == nil {
		c = machinecode.Trace(a.image, target, a.flow)
		a.callees[target] = c
		a.calleeBytes += c.Bytes()
	}
	return c
}

func (a *Analyzer) flow(pc uint64) (machinecode.Flow, bool) {
	in := a.instruction(pc)
	_, direct := in.target()
	f := machinecode.Flow{Size: uint64(in.size), Call: in.op == opCall, Indirect: in.op == opJump && !direct}
	if !f.Call || a.effectAt(in, pc+f.Size, 0).returning != never {
		f.Next = successors(nil, pc, in)
	}
	return f, a.spend()
}
