package cfi

import "github.com/proffs/proffs/resolve/internal/arch"

// A generalRule is a row that does not fit the common shape: a signal frame, a
// PLT stub, a realigned stack, hand-written assembly, or the outermost frame.
type generalRule struct {
	cfa       frameAddress
	returnPC  column
	columns   []numberedColumn // explicit rules, but for the PC's
	kept      uint64
	realigned bool // the frame pointer is saved where it points, and so are others near it
}

type numberedColumn struct {
	column
	reg uint8
}

func (g *generalRule) step(a *arch.Arch, regs *Regs, stack Stack, signal bool) Outcome {
	if g.returnPC.kind == undefined {
		return Outermost
	}
	sp, ok := regs.get(uint64(a.SP))
	if !ok {
		return Broken
	}
	cfa, outcome := g.cfa.evaluate(a, regs, stack)
	if outcome != Caller {
		return outcome
	}
	pc, outcome := g.returnPC.value(a, cfa, regs, stack)
	if outcome != Caller {
		return outcome
	}
	if pc == 0 && !signal {
		return Outermost
	}

	// After `leave`, GCC's rules still go through the frame pointer, which is
	// by then the caller's and points outside this frame.
	fp, haveFP := regs.get(uint64(a.FP))
	left := g.realigned && haveFP && (fp < sp || fp >= cfa)

	caller := *regs
	caller.Known = regs.Known&g.kept | 1<<a.SP | 1<<a.PC
	caller.Value[a.SP] = cfa
	switched := signal
	for _, c := range g.columns {
		bit := uint64(1) << c.reg
		if c.reg != a.SP && (left && c.kind == atExpression || c.popped(a, cfa, regs, stack)) {
			caller.Known |= regs.Known & bit
			continue
		}
		value, outcome := c.value(a, cfa, regs, stack)
		if outcome == Caller {
			caller.Value[c.reg] = value
			caller.Known |= bit
		} else if c.reg == a.SP {
			return outcome
		}
		switched = switched || c.reg == a.SP
	}
	caller.Value[a.PC] = pc & a.CodeAddressMask
	if !switched && (cfa < sp || cfa == sp && caller.Value[a.PC] == regs.Value[a.PC]) {
		return Broken
	}
	*regs = caller
	return Caller
}

func (f *frameAddress) evaluate(a *arch.Arch, regs *Regs, stack Stack) (uint64, Outcome) {
	if f.byExpression {
		return evaluate(a, f.expression, regs, stack)
	}
	base, ok := regs.get(f.reg)
	if !ok {
		return 0, Broken
	}
	return base + uint64(f.offset), Caller
}

// operand is the register's value or, if it is saved in memory, its address.
func (c *column) operand(a *arch.Arch, cfa uint64, regs *Regs, stack Stack) (uint64, Outcome) {
	switch c.kind {
	case atOffset, isOffset:
		return cfa + uint64(c.number), Caller
	case atExpression, isExpression:
		return evaluate(a, c.expression, regs, stack, cfa)
	case inRegister:
		if value, ok := regs.get(uint64(c.number)); ok {
			return value, Caller
		}
	}
	return 0, Broken
}

func (c *column) inMemory() bool { return c.kind == atOffset || c.kind == atExpression }

func (c *column) popped(a *arch.Arch, cfa uint64, regs *Regs, stack Stack) bool {
	if !c.inMemory() {
		return false
	}
	addr, outcome := c.operand(a, cfa, regs, stack)
	return outcome == Caller && stack.popped(addr)
}

func (c *column) value(a *arch.Arch, cfa uint64, regs *Regs, stack Stack) (uint64, Outcome) {
	operand, outcome := c.operand(a, cfa, regs, stack)
	if outcome != Caller || !c.inMemory() {
		return operand, outcome
	}
	value, ok := stack.Word(a, operand)
	if !ok {
		return 0, OutOfStack
	}
	return value, Caller
}
