package frames

import (
	"cmp"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// ending is why a symbolic run stopped.
type ending uint8

const (
	gaveUp         ending = iota // out of budget, or at something that cannot be followed
	gaveUpPopping                // the same, so soon after SP rose that it may be within an epilogue
	exited                       // it returned or jumped out of the blob, with the return address on top of the stack
	jumpedIndirect               // it jumped to a computed address
	reachedGoal                  // it came to the goal or, in a straight run, to the backward jump that ends a slow path
)

// epilogue is the most instructions that a method takes to remove its frame and return.
const epilogue = 6

// runOptions says how far to run.
type runOptions struct {
	budget   int    // in instructions
	goal     uint64 // an address to stop at; 0 for none
	straight bool   // take no conditional jump, and stop at a backward one
	toReturn bool   // keep looking for a return after a jump out, which may be an exception's that leaves the frame in place
	noCalls  bool   // stop at a call, which may never return
}

type outcome struct {
	*machine
	ending ending
	target Value // of a computed jump
}

// decode decodes one instruction. x86asm has been known to panic on odd bytes, and these are untrusted.
func decode(bytes []byte) (inst x86asm.Inst, ok bool) {
	if len(bytes) >= 3 && bytes[0] == 0xc5 && bytes[2] == 0x77 {
		// x86asm takes this for an instruction with operands, and so makes it too long.
		return x86asm.Inst{Op: x86asm.VZEROUPPER, Len: 3}, true
	}
	defer func() { ok = recover() == nil && ok }()
	inst, err := x86asm.Decode(bytes, 64)
	return inst, err == nil && inst.Op != 0
}

// run executes one path from pc symbolically. Any path will do, since all must agree on where the caller is. It prefers
// not to branch, and tries the branches when it meets a loop or a dead end.
func run(c Code, pc uint64, how runOptions) outcome {
	type branch struct {
		pc uint64
		*machine
	}
	var untried []branch
	var targets []uint64
	var jumpedOut *machine
	m := start()
	popping := 0 // for how many more instructions the last rise of SP may be an epilogue's
	for range how.budget {
		if pc == how.goal {
			return outcome{machine: m, ending: reachedGoal}
		}
		inst, alive := decode(c.from(pc))
		if inst.Op == x86asm.CALL {
			popping = 0
		} else if alive {
			popping--
		}
		pc += uint64(inst.Len)
		distance, direct := inst.Args[0].(x86asm.Rel)
		target := pc + uint64(distance)
		inBlob := c.BlobStart <= target && target < c.BlobEnd
		switch op := inst.Op; {
		case !alive, op == x86asm.HLT, op == x86asm.INT, op == x86asm.UD2, op == x86asm.CALL && how.noCalls:
			alive = false
		case op == x86asm.JMP && direct && !inBlob && how.toReturn:
			alive, jumpedOut = false, cmp.Or(jumpedOut, m)
		case op == x86asm.RET, op == x86asm.JMP && direct && !inBlob:
			return outcome{machine: m, ending: exited}
		case op == x86asm.JMP && !direct:
			return outcome{m, jumpedIndirect, m.read(inst.Args[0])}
		case op == x86asm.JMP && how.straight && target < pc:
			return outcome{machine: m, ending: reachedGoal}
		case op == x86asm.JMP:
			alive = !slices.Contains(targets, target)
			pc, targets = target, append(targets, target)
		case direct && op != x86asm.CALL:
			if !how.straight && inBlob && !slices.Contains(targets, target) {
				untried, targets = append(untried, branch{target, m.clone()}), append(targets, target)
			}
		default:
			sp := m.registers[rsp]
			if m.execute(&inst); m.registers[rsp].base != sp.base || m.registers[rsp].add > sp.add {
				popping = epilogue
			}
		}
		if !alive {
			if len(untried) == 0 {
				break
			}
			last := untried[len(untried)-1]
			pc, m, untried = last.pc, last.machine, untried[:len(untried)-1]
		}
	}
	if jumpedOut != nil {
		return outcome{machine: jumpedOut, ending: exited}
	}
	if popping > 0 {
		return outcome{machine: m, ending: gaveUpPopping}
	}
	return outcome{machine: m, ending: gaveUp}
}

// inMethod returns the rule, if there is one, for a run that began in the body of a method.
func (o outcome) inMethod(frameBytes uint64) []Rule {
	switch o.ending {
	case gaveUpPopping:
		return nil
	case exited:
		return []Rule{o.returned(JavaCall)}
	}
	return []Rule{o.builtFrame(frameBytes, JavaCall)}
}

// exits returns the rules for a run that came to the end of its code. A computed jump is either a return to an address
// that was popped, or a tail call.
func (o outcome) exits(caller Caller) []Rule {
	switch {
	case o.ending == jumpedIndirect && o.target.base != unknown:
		return []Rule{{o.target, o.registers[rsp], o.registers[rbp], JavaCall}, o.returned(caller)}
	case o.ending == jumpedIndirect, o.ending == exited:
		return []Rule{o.returned(caller)}
	}
	return nil
}
