package frames

import (
	"slices"

	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

func (c Code) decodeARM64(pc uint64) a64.Inst { return a64.Decode(c.from(pc)) }

func (c Code) arm64At(pc uint64) instruction {
	inst := c.decodeARM64(pc)
	i := instruction{next: pc + a64.Size, target: pc + uint64(inst.Imm), arm64: inst}
	switch text := a64.Text(c.from); {
	case inst.Op == a64.Trap:
		i.flow = undecoded
	case inst.IsCall():
		i.flow = calls
	case inst.Op == a64.Jump:
		i.flow = jumps
	case inst.Op == a64.Branch:
		i.flow = branches
	case inst.Op == a64.Return && inst.From == a64.LR:
		i.flow = returns
	case inst.Op == a64.JumpTo && c.decodeARM64(pc-2*a64.Size).Op == a64.Page: // far_jump, for a code cache over 128 MB
		i.flow, i.target = jumps, text.ConstantBefore(pc, inst.From)
	case inst.Op == a64.JumpTo && !text.StaysInFunction(pc), inst.Op == a64.Return:
		i.flow = jumpsIndirect
	}
	return i
}

func interpretedARM64(codelet Code, isEntry bool, pc uint64) (Phase, []Rule) {
	if isEntry {
		built, fpOffset := frameBuiltAt(codelet)
		if built == 0 {
			return Outside, run(codelet, pc, runOptions{budget: codeletBudget}).exits(JavaCall)
		}
		if pc < built {
			ahead := run(codelet, pc, runOptions{budget: codeletBudget, goal: built, toReturn: true})
			if ahead.ending != reachedGoal { // it is on the way to a StackOverflowError
				return Entering, ahead.exits(JavaCall)
			}
			rule := ahead.builtFrame(uint64(fpOffset+16), JavaCall)
			rule.SP = ahead.Load(ahead.Registers[symbolic.SP].Plus(fpOffset + senderSPSlot))
			return Entering, []Rule{rule}
		}
	}
	switch phase := phaseBefore(codelet, pc); phase {
	case Outside:
		return phase, run(codelet, pc, runOptions{budget: codeletBudget, straight: true}).exits(JavaCall)
	case Nested:
		return phase, []Rule{interpreterFrame(symbolic.OnStack(symbolic.FP, 0))}
	}
	return Running, []Rule{interpreterFrame(symbolic.In(symbolic.FP))}
}

// frameBuiltAt returns the address from which an entry's frame has all that is needed to leave it, or 0, and how far FP is
// from SP there. generate_fixed_frame sets FP, and then stores the caller's SP under it.
func frameBuiltAt(codelet Code) (built uint64, fpOffset int32) {
	for at := codelet.Address; len(codelet.from(at)) > 0; at += a64.Size {
		switch inst := codelet.decodeARM64(at); {
		case fpOffset == 0 && setsFP(inst):
			fpOffset = int32(inst.Imm)
		case fpOffset != 0 && inst.Op == a64.Store && inst.From == a64.SP && len(inst.Data) == 2 && inst.Imm+8 == int64(fpOffset+senderSPSlot):
			return at + a64.Size, fpOffset
		}
	}
	return 0, 0
}

func setsFP(inst a64.Inst) bool {
	return inst.Op == a64.Add && inst.To == a64.FP && inst.From == a64.SP
}

// phaseBefore counts the enters and leaves that come before pc. The barriers of collectors have a pair. A leave alone
// removes the method's frame, which stays so up to the next jump.
func phaseBefore(codelet Code, pc uint64) Phase {
	phase := Running
	for at := codelet.Address; at < pc && len(codelet.from(at)) > 0; at += a64.Size {
		inst := codelet.decodeARM64(at)
		leaves := inst.Op == a64.Load && inst.Step != 0 && slices.Equal(inst.Data, []a64.Reg{a64.FP, a64.LR})
		switch {
		case phase == Running && setsFP(inst) && inst.Imm == 0:
			phase = Nested
		case phase == Running && leaves:
			phase = Outside
		case phase == Nested && leaves, phase == Outside && (inst.Op == a64.Return || inst.Op == a64.JumpTo || inst.Op == a64.Jump):
			phase = Running
		}
	}
	return phase
}

func callBeforeARM64(c Code, pc uint64) (target uint64, isCall bool) {
	at := pc - a64.Size
	switch inst := c.decodeARM64(at); {
	case pc%a64.Size != 0:
	case inst.Op == a64.Call:
		return at + uint64(inst.Imm), true
	case inst.Op == a64.CallTo:
		return a64.Text(c.from).ConstantBefore(at, inst.From), true
	}
	return 0, false
}

func returnBarrierARM64(c Code, pc uint64) (entryOffset uint32) {
	const thread = 28
	load, move := c.decodeARM64(pc), c.decodeARM64(pc+a64.Size)
	if load.Op == a64.Load && load.From == thread && move.Op == a64.Add && move.To == a64.SP && slices.Equal(load.Data, []a64.Reg{move.From}) {
		return uint32(load.Imm)
	}
	return 0
}
