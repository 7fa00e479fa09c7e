package frame

import (
	"github.com/proffs/proffs/jit/internal/a64"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// Exit gives the registers of a frame's caller. The zero value knows none.
type Exit struct{ PC, SP, FP symbolic.Value }

// Exits is what the arm64 code from a PC on shows of its caller.
type Exits struct {
	Return Exit // at a return, or where a frame is set up
	Jump   Exit // at a computed jump, which may or may not be a tail call
	// hasSavedLR means that some path overwrites the link register, so the return address is on the stack already.
	hasSavedLR bool
}

type armPath struct {
	symbolic.Machine
	pc uint64
	// popped is the exit just after the return address was popped. What is dropped after that is arguments, which the caller
	// has pushed.
	popped Exit
}

func (p *armPath) exit() Exit {
	if lr := p.Registers[symbolic.LR]; lr != p.popped.PC {
		return Exit{lr, p.Registers[symbolic.SP], p.Registers[symbolic.FP]}
	}
	return Exit{p.popped.PC, p.popped.SP, p.Registers[symbolic.FP]}
}

// ExitsAt follows the code from an instruction until it returns or sets up a frame. It tries the paths with no call first.
func ExitsAt(text a64.Text, pc uint64, exact bool) (found Exits) {
	first := &armPath{Machine: symbolic.Start(), pc: pc}
	if found.hasSavedLR = !exact; !exact {
		first.Set(symbolic.LR, symbolic.Value{})
	}
	seen := map[uint64]bool{}
	for ready, afterCalls := []*armPath{first}, []*armPath(nil); len(seen) < maxInstructions && len(ready)+len(afterCalls) > 0; {
		if len(ready) == 0 {
			ready, afterCalls = append(ready, afterCalls[0]), afterCalls[1:]
		}
		p := ready[len(ready)-1]
		if ready = ready[:len(ready)-1]; seen[p.pc] {
			continue
		}
		at := p.pc
		inst := a64.Decode(text(at))
		seen[at], p.pc = true, at+a64.Size
		if exit, ends := p.run(inst); ends && exit.PC.Known() && exit.FP.Known() {
			found.Return = exit
			return found
		} else if ends {
			continue
		}
		found.hasSavedLR = found.hasSavedLR || !p.Holds(symbolic.In(symbolic.LR))
		switch {
		case inst.IsCall():
			afterCalls = append(afterCalls, p)
		case inst.Op == a64.JumpTo && !text.StaysInFunction(at):
			if !found.Jump.PC.Known() {
				found.Jump = p.exit()
			}
		case inst.Op == a64.Jump:
			p.pc, ready = at+uint64(inst.Imm), append(ready, p)
		case inst.Op == a64.Branch:
			ready = append(ready, &armPath{p.Clone(), at + uint64(inst.Imm), p.popped}, p)
		default:
			ready = append(ready, p)
		}
	}
	return found
}

// run applies an instruction. If the path ends there, it returns what that shows.
func (p *armPath) run(inst a64.Inst) (exit Exit, ends bool) {
	lr := p.Registers[symbolic.LR]
	p.ExecuteARM64(inst)
	switch now, fp := p.Registers[symbolic.LR], p.Registers[symbolic.FP]; {
	case inst.Op == a64.Trap:
		return Exit{}, true
	case inst.Op == a64.Return:
		return p.exit(), true
	case inst.Op == a64.Load && inst.From == a64.SP && inst.Step > 0 && now != lr && now.Loads > 0:
		p.popped = Exit{now, p.Registers[symbolic.SP], fp}
	case inst.Op == a64.Add && inst.To == a64.FP && fp == symbolic.In(symbolic.SP).Plus(-16): // a prologue that pushes just the two
		return Exit{p.Load(fp.Plus(8)), fp.Plus(16), p.Load(fp)}, true
	}
	return Exit{}, false
}

// stepARM64 is Step. A leaf's return address is on no stack, and some runtimes keep theirs on another, so the frame
// pointer is followed only if the code shows that it has saved the link register, and no more.
func (r *Reader) stepARM64(c *code.Cursor, f Function, maps code.Mappings) code.Unwind {
	exits := r.layoutAt(c.PC, c.Exact, f).exits
	if !exits.Return.PC.Known() {
		if (exits.hasSavedLR || !c.Exact) && r.skipsNothing(c, maps) || !c.Exact && r.startsWithPrologue(f) {
			return code.ByFramePointer
		}
		return code.Stuck
	}
	caller := *c
	unwind := exits.Return.step(&caller)
	if unwind == code.Stepped && !isCode(caller.PC, maps) {
		return code.Stuck
	}
	*c = caller
	return unwind
}

func (e Exit) step(c *code.Cursor) code.Unwind {
	pc, knownPC := e.PC.At(c)
	sp, knownSP := e.SP.At(c)
	fp, knownFP := e.FP.At(c)
	known := knownPC && knownSP && knownFP && (sp > c.SP || sp == c.SP && c.Exact)
	switch framed := e.PC == symbolic.OnStack(symbolic.FP, 8) && e.FP == symbolic.OnStack(symbolic.FP, 0); {
	case framed && (!known || sp == c.FP+16):
		return code.ByFramePointer
	case !known:
		return code.Stuck
	}
	c.PC, c.SP, c.FP = code.ARM64.CodeAddress(pc), sp, fp
	return code.Stepped
}

// isPrologueARM64 reports whether a function sets up a frame before it branches or calls.
func isPrologueARM64(text []byte) bool {
	for m := symbolic.Start(); ; text = text[a64.Size:] {
		inst := a64.Decode(text)
		if inst.Op == a64.Trap || inst.Op >= a64.Jump {
			return false
		}
		if m.ExecuteARM64(inst); m.Load(m.Registers[symbolic.FP].Plus(8)) == symbolic.In(symbolic.LR) {
			return true
		}
	}
}

// trampolineExit knows CPython's trampoline: stp x29, x30, [sp, -16]!; mov x29, sp; blr x3; ldp x29, x30, [sp], 16; ret.
// A bti may come first, or an instruction that signs the link register, which another then checks before the ret.
func trampolineExit(size, offset uint64) (_ Exit, known bool) {
	const plain, withLanding, signing = 20, 24, 28
	push, known := min(size-plain, a64.Size), size == plain || size == withLanding || size == signing
	if offset <= push || offset > push+3*a64.Size {
		return Exit{symbolic.In(symbolic.LR), symbolic.In(symbolic.SP), symbolic.In(symbolic.FP)}, known
	}
	return Exit{symbolic.OnStack(symbolic.SP, 8), symbolic.In(symbolic.SP).Plus(16), symbolic.OnStack(symbolic.SP, 0)}, known
}
