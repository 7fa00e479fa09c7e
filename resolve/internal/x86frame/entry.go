package x86frame

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// entered is what the way from a function's entry says of an address.
type entered struct {
	layouts  []Layout
	depth    uint64
	hasDepth bool
	// apart means that the candidate is a function, all of which was seen, and the address is not in it.
	apart bool
}

func (r entered) certain() bool { return len(r.layouts) > 0 && r.layouts[0].Certain }

// fromEntry tries the symbol's start, and then the places nearby where a function may start.
func (a *Analyzer) fromEntry(q machinecode.Query) entered {
	inside := q.PC
	if !q.Interrupted {
		inside--
	}
	var best entered
	var source candidate // of best
	f, named := a.image.Function(inside)
	if named {
		const maxSweep = 64 << 10
		cases := func() []uint64 {
			if f.Size > maxSweep {
				return nil
			}
			return slices.DeleteFunc(a.sweep(f.Start, f.Start+f.Size, inside).orphans, func(pc uint64) bool { return pc == f.Start })
		}
		if best = a.enterAt(q, candidate{address: f.Start, called: true, named: true, cases: cases}); len(best.layouts) > 0 {
			return best
		}
	}
	const ahead, settling = 1 << 10, 32 // a sweep that starts inside an instruction soon falls into step
	tried := inside + 1
	for _, behind := range [...]uint64{1 << 10, 16 << 10} {
		start := inside - min(behind, inside)
		blocks := a.sweep(start, inside+ahead, inside)
		for i, address := range slices.Backward(blocks.orphans) {
			if address >= tried || address < start+settling && start > 0 {
				continue
			}
			tried = address
			later := blocks.orphans[i+1:]
			c := candidate{address: address, called: blocks.called[address], cases: func() []uint64 {
				if slices.ContainsFunc(later, func(pc uint64) bool { return blocks.called[pc] }) {
					return nil
				}
				return later
			}}
			switch r := a.enterAt(q, c); {
			case r.certain():
				return r
			case r.apart && len(best.layouts) > 0: // so a function starts between the two
				source.called = true
				return a.enterAt(q, source)
			case r.apart:
				return best
			case len(r.layouts) > 0:
				best, source = r, c
			}
		}
	}
	return best
}

// blocks is what a linear sweep finds.
type blocks struct {
	// orphans are the addresses that neither the instruction before nor a branch leads to, in order. They are the
	// entries of functions, the cases of switch statements and the landing pads of exceptions.
	orphans []uint64
	called  map[uint64]bool
}

// sweep decodes from start to end, and gives the orphans up to last.
func (a *Analyzer) sweep(start, end, last uint64) blocks {
	b := blocks{called: map[uint64]bool{}}
	jumpedTo, branchedTo := map[uint64]bool{}, map[uint64]bool{}
	for pc, cutOff := start, true; pc < end && a.spend(); {
		in := a.instruction(pc)
		target, direct := in.target()
		if in.op != opNop {
			if cutOff && in.op != opTrap && pc <= last {
				b.orphans = append(b.orphans, pc)
			}
			cutOff = in.op.endsBlock()
		}
		pc += uint64(in.size)
		switch {
		case in.op == opCall:
			b.called[target] = direct
			cutOff = pc <= last && a.mayEndFunction(in, pc)
		case in.op == opJump && direct:
			jumpedTo[target] = true
		case in.op.branches():
			branchedTo[target] = true
		}
	}
	// A jump to an aligned address may be a tail call.
	b.orphans = slices.DeleteFunc(b.orphans, func(pc uint64) bool {
		return !b.called[pc] && (branchedTo[pc] || jumpedTo[pc] && pc%16 != 0)
	})
	return b
}

// mayEndFunction reports whether another function may start after a call.
func (a *Analyzer) mayEndFunction(call instruction, next uint64) bool {
	switch a.effectAt(call, next, 0).returning {
	case never:
		return true
	case maybe:
		in := a.instruction(next)
		saves := in.op == opPush && in.src.kind == register && a.calleeSaved().has(in.src.register)
		if saves || in.op == opSubtract && in.dst.register == SP {
			return true
		}
	}
	return a.padded(next)
}

// A candidate may be the entry of the function in question.
type candidate struct {
	address uint64
	called  bool            // a call or a symbol says that a function starts here
	named   bool            // a symbol bounds it, so that all of cases are its own
	cases   func() []uint64 // where its indirect jumps may lead
}

// A trial runs a candidate as a function, and watches whether it behaves like one.
type trial struct {
	explorer
	query machinecode.Query

	named bool

	reached   *state // at the address in question
	aligned   bool   // it has called with an aligned stack
	unaligned bool   // it has called with an unaligned one, as assembly and V8's builtins may
	returned  bool   // it has returned with an empty frame
	framed    bool   // it starts by setting up a frame pointer
	refuted   bool
	dispatch  []*state // at indirect jumps that may stay in the function
	atCalls   []*state // the first, and one with another depth of stack
}

func (a *Analyzer) enterAt(q machinecode.Query, c candidate) entered {
	t := &trial{explorer: explorer{Analyzer: a}, query: q, named: c.named}
	t.visit = t.watch
	complete := t.run(func() {
		t.reached, t.dispatch, t.atCalls = nil, nil, nil
		t.aligned, t.unaligned, t.returned, t.framed, t.refuted = false, false, false, false, false
		t.ready = append(t.ready, newState(c.address))
	})
	if t.refuted || t.again {
		return entered{}
	}
	if t.reached == nil && len(t.dispatch) == 0 && c.named {
		t.dispatch = t.atCalls // an exception lands in the frame that made the call
	}
	if t.reached == nil && len(t.dispatch) == 0 {
		return entered{apart: complete && t.isFunction(c)}
	}
	if t.reached == nil {
		t.enterCases(c)
	}
	if t.reached == nil || t.again {
		return entered{}
	}
	s := t.reached
	r := entered{layouts: a.layoutsSinceEntry(s, q.Interrupted, t.isFunction(c) && (!s.guessed || t.framed && s.keepsFramePointer()))}
	sp, fp := s.registers[SP], s.registers[BP]
	if r.certain() && complete && !t.dynamic && s.keepsFramePointer() && sp.base == fp.base && fp.offset >= sp.offset {
		r.depth, r.hasDepth = uint64(fp.offset-sp.offset), true
	}
	return r
}

// isFunction weighs the evidence. A symbol alone is not enough, since the cold part of a function has one too.
func (t *trial) isFunction(c candidate) bool {
	return t.framed || t.returned || !t.unaligned && (t.aligned || c.called)
}

// enterCases goes on from the function's indirect jumps, if they all have one frame.
func (t *trial) enterCases(c candidate) {
	first := t.dispatch[0]
	differs := func(s *state) bool { return s.registers[SP] != first.registers[SP] }
	if slices.ContainsFunc(t.dispatch, differs) {
		return
	}
	for _, address := range c.cases() {
		if t.steps < 0 {
			return
		}
		s := t.fork(first, address)
		s.assumed = 0 // so that the entry of another function refutes it
		t.ready = append(t.ready, s)
	}
	if t.drain(); t.refuted || slices.ContainsFunc(t.dispatch, differs) {
		t.reached = nil
	}
}

func (t *trial) watch(s *state, in instruction) bool {
	sp, entrySP := s.registers[SP], initial(SP)
	onEntryStack := sp.base == entrySP.base
	_, direct := in.target()
	t.framed = t.framed || s.assumed == 0 && s.registers[BP] == entrySP.plus(-t.word) && s.keepsFramePointer()
	switch {
	case onEntryStack && sp.offset > t.word, sp.base == initial(BP).base:
		return t.refute(s) // it takes down a frame that it did not build
	case in.op == opReturn && onEntryStack:
		if sp != entrySP {
			return t.refute(s)
		}
		t.returned = true
	case in.op == opCall && onEntryStack:
		if len(t.atCalls) == 0 || len(t.atCalls) == 1 && t.atCalls[0].registers[SP] != sp {
			t.atCalls = append(t.atCalls, s.fork(s.pc))
		}
		// Compilers leave the stack unaligned only for a callee that they can see.
		switch {
		case !misaligned(sp, entrySP.plus(t.word)):
			t.aligned = true
		case t.effectAt(in, s.pc+uint64(in.size), 0).returning == surely:
		case t.named || t.framed && s.keepsFramePointer() && s.registers[BP].offset == -t.word:
			t.unaligned = true
		default:
			return t.refute(s)
		}
	case in.op == opJump && !direct && !t.leavesImage(s.pc, in):
		if isTailCall := sp == entrySP && len(s.stores) > 0; !isTailCall {
			t.dispatch = append(t.dispatch, s)
		}
	}
	if t.query.Interrupted && s.pc == t.query.PC || !t.query.Interrupted && in.op == opCall && s.pc+uint64(in.size) == t.query.PC {
		t.reached = s.fork(s.pc)
	}
	return true
}

// refute ends a path that no function takes. After a call that may not have returned, only the path is wrong.
func (t *trial) refute(s *state) bool {
	if s.assumed == 0 && !t.framed {
		t.refuted, t.done = true, true
	}
	return false
}

// keepsFramePointer reports whether BP points into the frame, at the value that it had on entry.
func (s *state) keepsFramePointer() bool {
	saved := s.stored(s.registers[BP])
	return s.registers[BP].base == initial(SP).base && saved != nil && saved.value == initial(BP)
}

// layoutsSinceEntry inverts a state that began at the function's entry.
func (a *Analyzer) layoutsSinceEntry(s *state, interrupted, certain bool) []Layout {
	sp, entry := s.registers[SP], initial(SP).base
	if sp.base == entry && sp.offset > 0 || sp.base > zero && sp.base != entry {
		return nil // the return address has been popped, or this is another stack
	}
	// Each of these gives the stack pointer on entry.
	var ways []Expression
	byRegister := func(r Register) { ways = append(ways, Expression{r, []int64{-s.registers[r].offset}}) }
	switch {
	case s.keepsFramePointer():
		byRegister(BP)
	case sp.base == entry:
		byRegister(SP)
	default: // one of the copies that it has kept of the stack pointer will be used to return
		certain = false
		for _, kept := range s.stores {
			if at := s.addressOf(kept.address); kept.value.base == entry && at.Known() {
				ways = append(ways, Expression{at.Register, append(at.Offsets, -kept.value.offset)})
			}
		}
		for r := range Register(RegisterCount) {
			if s.registers[r].base == entry && (interrupted || a.calleeSaved().has(r)) {
				byRegister(r)
			}
		}
	}
	const maxWays = 3
	var layouts []Layout
	for _, way := range ways[:min(len(ways), maxWays)] {
		l := Layout{PC: way.loaded(), Certain: certain}
		l.Registers[SP] = way.plus(a.word)
		for r := range Register(RegisterCount) {
			if a.calleeSaved().has(r) {
				l.Registers[r] = s.findSaved(r, way)
			}
		}
		layouts = append(layouts, l)
	}
	return layouts
}

// addressOf gives an address in terms of the present frame or stack pointer.
func (s *state) addressOf(address value) Expression {
	for _, r := range [...]Register{BP, SP} {
		if base := s.registers[r]; base.base == address.base && base.base < zero {
			return Expression{r, []int64{address.offset - base.offset}}
		}
	}
	return Expression{}
}

// findSaved says where the value is that a register had on entry. A slot is better than the register itself, which
// another path may have used since.
func (s *state) findSaved(r Register, entrySP Expression) Expression {
	sp, unchanged := s.registers[SP], s.registers[r] == initial(r)
	for _, kept := range s.stores {
		if popped := kept.address.base == sp.base && kept.address.offset < sp.offset; kept.value != initial(r) || popped && unchanged {
			continue
		}
		if kept.address.base == initial(SP).base {
			return entrySP.plus(kept.address.offset).loaded()
		}
		if at := s.addressOf(kept.address); at.Known() {
			return at.loaded()
		}
	}
	if unchanged {
		return Expression{r, []int64{0}}
	}
	return Expression{}
}

func (e Expression) plus(n int64) Expression {
	offsets := slices.Clone(e.Offsets)
	offsets[len(offsets)-1] += n
	return Expression{e.Register, offsets}
}

func (e Expression) loaded() Expression {
	return Expression{e.Register, append(slices.Clone(e.Offsets), 0)}
}
