package armframe

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// maxFunctionBytes is how far back an entry is looked for.
const maxFunctionBytes = 64 << 10

// fromEntry adds what the way from the function's entry says. Without a symbol it tries the start of the address's own
// block, and then the nearest prologues.
func (a *Analyzer) fromEntry(q machinecode.Query, f *Frame) {
	const maxPrologues = 3
	at := instructionOf(q)
	if symbol, named := a.image.Function(at); named && a.enterAt(q, symbol.Start, true, true, f) {
		return
	}
	start := a.blockStart(at)
	if a.enterAt(q, start, false, false, f) {
		return
	}
	for pc, tried := start, 0; tried < maxPrologues && at-pc < maxFunctionBytes && a.spend(1); pc -= instructionSize {
		if in := a.instruction(pc - instructionSize); in.op == opStore && slices.Contains(in.pair[:], lr) {
			pc = a.blockStart(pc - instructionSize)
			if tried++; a.enterAt(q, pc, false, tried == 1, f) {
				return
			}
		}
	}
}

// blockStart goes back for as long as the instruction before leads on, and is no call.
func (a *Analyzer) blockStart(pc uint64) uint64 {
	for limit := pc - maxFunctionBytes; pc != limit && a.spend(1); pc -= instructionSize {
		if op := a.instruction(pc - instructionSize).op; op.endsBlock() || op == opCall {
			break
		}
	}
	return pc
}

// A trial runs some code as a function, and watches whether it behaves like one.
type trial struct {
	explorer
	query machinecode.Query

	reached  *state   // at the address in question
	entered  bool     // it saves the link register or returns by it, so that held the return address at the start
	refuted  bool     // it takes down a frame that it did not build
	switches []*state // at indirect jumps that may stay in the function, one for each frame
	atCall   *state   // the first
}

// enterAt reports whether it has added a layout. If nearest is set, no other function is known to start between entry and
// the address, which may then be one that only an indirect jump or an exception leads to.
func (a *Analyzer) enterAt(q machinecode.Query, entry uint64, named, nearest bool, f *Frame) bool {
	t := &trial{explorer: explorer{Analyzer: a}, query: q}
	if t.run(newState(entry), t.watch); t.refuted || !named && !t.entered {
		return false
	}
	if t.reached != nil {
		return t.describe(f, true)
	} else if !nearest {
		return false
	}
	frames, found := t.switches, false
	if len(frames) == 0 && named && t.atCall != nil {
		frames = append(frames, t.atCall) // an exception lands in the frame that made the call
	}
	for _, frame := range frames {
		block := &trial{explorer: explorer{Analyzer: a, varies: t.varies}, query: q}
		block.run(frame.fork(a.blockStart(instructionOf(q))), block.watch)
		// What follows a function with no symbol may be a leaf, but not if it makes a call or goes back to the switch.
		goesBack := slices.ContainsFunc(block.switches, func(s *state) bool { return s.pc == frame.pc })
		certain := len(frames) == 1 && (named || !q.Interrupted || goesBack)
		found = block.reached != nil && !block.refuted && block.describe(f, certain) || found
	}
	return found
}

func (t *trial) watch(s *state, in instruction) bool {
	depth, onEntryStack := s.registers[sp].from(sp)
	if onEntryStack && (depth > 0 || in.op == opReturn && depth != 0) {
		t.refuted = t.refuted || s.calls == 0 && !t.varies // after a call that may not have returned, only the path is wrong
		return false
	}
	_, saved := s.slotOf(lr)
	t.entered = t.entered || saved || in.op == opReturn && onEntryStack && s.registers[in.base] == initial(lr)
	afterEpilogue := saved && s.registers[sp] == initial(sp)
	if in.op == opJump && in.indirect && !afterEpilogue && !t.isStub(s.pc) &&
		!slices.ContainsFunc(t.switches, func(other *state) bool { return other.registers[sp] == s.registers[sp] }) {
		t.switches = append(t.switches, s.fork(s.pc))
	}
	if in.op == opCall && t.atCall == nil {
		t.atCall = s.fork(s.pc)
	}
	if s.pc == instructionOf(t.query) {
		if t.reached = s.fork(s.pc); !t.query.Interrupted {
			t.reached.execute(in)
		}
	}
	// Nothing is to be learned from the function that a tail call leads to.
	return !afterEpilogue || in.op != opJump || t.reached == nil
}

// describe inverts the state that was reached, and reports whether that gave a layout.
func (t *trial) describe(f *Frame, certain bool) bool {
	s := t.reached
	top, hasTop := s.registers[sp].from(sp)
	record, hasRecord := s.registers[fp].from(sp)
	hasTop = hasTop && !t.varies
	hasRecord = hasRecord && s.load(s.registers[fp]) == initial(fp) && s.load(s.registers[fp].plus(8)) == initial(lr)
	var entrySP value
	switch {
	case hasRecord:
		entrySP = initial(fp).plus(-record)
		if certain && hasTop && record >= top && t.steps >= 0 {
			f.Depth, f.HasDepth = uint64(record-top), true
		}
	case hasTop:
		entrySP = initial(sp).plus(-top)
	default: // assembly may keep it in any register that outlives calls
		for r := range lr {
			if offset, ok := s.registers[r].from(sp); ok && calleeSaved>>r&1 != 0 {
				entrySP = initial(r).plus(-offset)
			}
		}
	}
	// A slot is better than the register itself, which another path may have used since.
	find := func(r register) value {
		holder := slices.Index(s.registers[:sp], initial(r))
		if s.registers[r] == initial(r) {
			holder = int(r)
		}
		if slot, saved := s.slotOf(r); saved && (holder < 0 || !hasTop || slot >= top || hasRecord && r == fp) {
			return entrySP.plus(slot).loaded()
		} else if holder >= 0 {
			return initial(register(holder))
		}
		return value{}
	}
	l := newLayout(find(lr), entrySP, find)
	f.add(l, certain)
	return l != nil
}
