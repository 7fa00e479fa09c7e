package x86frame

import (
	"bytes"
	"slices"

	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// forward follows the code from an address until it leaves the function. A certain layout, if there is one, is first.
func (a *Analyzer) forward(q machinecode.Query) []Layout {
	const maxGuesses = 3
	var layouts []Layout
	e := &explorer{Analyzer: a}
	e.visit = func(s *state, in instruction) bool {
		for _, l := range a.exits(s, in) {
			if l.Certain {
				layouts, e.done = slices.Insert(layouts, 0, l), true
			} else if len(layouts) < maxGuesses && !slices.ContainsFunc(layouts, l.sameReturn) {
				layouts = append(layouts, l)
			}
		}
		return true
	}
	e.run(func() {
		layouts = nil
		if call, ok := a.callBefore(q.PC); ok && !q.Interrupted {
			e.calls = append(e.calls, newState(q.PC-uint64(call.size)))
		} else {
			e.ready = append(e.ready, newState(q.PC))
		}
	})
	if e.again {
		return nil
	}
	return layouts
}

// exits returns the layouts that follow if an instruction leaves the function.
func (a *Analyzer) exits(s *state, in instruction) []Layout {
	sp := s.registers[SP]
	switch _, direct := in.target(); {
	case in.op == opReturn:
		return a.layoutAtExit(s, s.load(sp), sp.plus(a.word), true)
	case in.op != opJump || direct:
		return nil
	case a.entersLazyBinding(s.pc):
		sp = sp.plus(2 * a.word)
		return a.layoutAtExit(s, s.load(sp), sp.plus(a.word), true)
	case a.leavesImage(s.pc, in):
		return a.layoutAtExit(s, s.load(sp), sp.plus(a.word), true)
	}
	// Any other indirect jump is a return through a register, a tail call or a switch statement.
	target := s.read(in.src)
	if slot, loaded := s.source(target); loaded && slot == sp.plus(-a.word) && in.src.kind == register {
		return a.layoutAtExit(s, target, sp, false)
	}
	layouts := a.layoutAtExit(s, s.load(sp), sp.plus(a.word), false)
	if in.src.kind == register && target == initial(in.src.register) {
		layouts = append(a.layoutAtExit(s, target, sp, false), layouts...)
	}
	return layouts
}

// leavesImage reports whether an indirect jump goes through the global offset table, and so is a tail call.
func (a *Analyzer) leavesImage(pc uint64, jump instruction) bool {
	if jump.src.kind == global {
		return true
	}
	f, ok := a.image.Function(pc)
	return ok && f.Stub
}

// entersLazyBinding knows the jump of the PLT's first entry, which leaves two words above the return address.
func (a *Analyzer) entersLazyBinding(pc uint64) bool {
	const pushSize = 6
	before := a.image.Code(pc - pushSize)
	pushesSlot := bytes.HasPrefix(before, []byte("\xff\x35")) || a.word == 4 && bytes.HasPrefix(before, []byte("\xff\xb3\x04\x00\x00\x00"))
	return pushesSlot && (pc-pushSize)%16 == 0
}

// layoutAtExit returns the one layout of a path that goes on at pc with the stack pointer sp, or none.
func (a *Analyzer) layoutAtExit(s *state, pc, sp value, certain bool) []Layout {
	l := Layout{PC: s.express(pc)}
	slot, inMemory := s.source(pc)
	if l.Registers[SP] = s.express(sp); !l.Registers[SP].Known() && inMemory {
		l.Registers[SP] = s.express(slot.plus(a.word)) // it pops a varying number of arguments
	}
	if !l.PC.Known() || pc.offset != 0 || !l.Registers[SP].Known() {
		return nil
	}
	if inMemory && slot.base == initial(SP).base && slot.offset < 0 {
		return nil
	}
	// After a call that did not return, the next function's return seems to be off by one word.
	aligned := !misaligned(sp, s.alignedSP)
	l.Certain = certain && inMemory && aligned && !s.shifted
	for r := range Register(RegisterCount) {
		if a.calleeSaved().has(r) {
			l.Registers[r] = s.express(s.registers[r])
		}
	}
	return []Layout{l}
}

// loadsStackPointer reports whether a short path from pc, with no call that does anything, loads the stack pointer from
// a register other than the frame pointer.
func (a *Analyzer) loadsStackPointer(pc uint64) bool {
	const maxInstructions = 64
	seen := map[uint64]bool{}
	for ready := []uint64{pc}; len(ready) > 0 && len(seen) < maxInstructions; ready = ready[1:] {
		if pc = ready[0]; seen[pc] {
			continue
		}
		seen[pc] = true
		switch in := a.instruction(pc); {
		case in.op == opMove && in.dst == operand{kind: register, register: SP}:
			if in.src.kind == register && in.src.register != BP {
				return true
			}
		case in.op != opCall || a.callsEmptyFunction(in):
			ready = successors(ready, pc, in)
		}
	}
	return false
}

// callsEmptyFunction knows a hook for debuggers.
func (a *Analyzer) callsEmptyFunction(call instruction) bool {
	const maxBytes = 8
	entry, direct := call.target()
	for pc := entry; direct && pc-entry < maxBytes; pc += uint64(a.instruction(pc).size) {
		if op := a.instruction(pc).op; op != opNop && op != opOther {
			return op == opReturn
		}
	}
	return false
}
