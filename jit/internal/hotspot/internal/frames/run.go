package frames

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/symbolic"
)

// ending is why a symbolic run stopped.
type ending uint8

const (
	gaveUp         ending = iota // out of budget, or at something that cannot be followed
	gaveUpPopping                // the same, so soon after SP rose that it may be within an epilogue
	exited                       // it returned or jumped out of the blob, with the return address where a call leaves it
	jumpedIndirect               // it jumped to a computed address
	reachedGoal                  // it came to the goal or, in a straight run, to the backward jump that ends a slow path
)

// epilogue is the most instructions that a method takes to remove its frame and return.
var epilogue = [...]int{code.AMD64: 6, code.ARM64: 8}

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
	target symbolic.Value // of a computed jump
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
	m := start(c.Arch)
	popping := 0 // for how many more instructions the last rise of SP may be an epilogue's
	for range how.budget {
		if pc == how.goal {
			return outcome{machine: m, ending: reachedGoal}
		}
		inst, alive := c.at(pc), true
		if inst.flow == calls {
			popping = 0
		} else if inst.flow != undecoded {
			popping--
		}
		pc = inst.next
		inBlob := c.BlobStart <= inst.target && inst.target < c.BlobEnd
		switch flow, target := inst.flow, inst.target; {
		case flow == undecoded, flow == traps, flow == calls && how.noCalls:
			alive = false
		case flow == jumps && !inBlob && how.toReturn:
			alive, jumpedOut = false, cmp.Or(jumpedOut, m)
		case flow == returns, flow == jumps && !inBlob:
			return outcome{machine: m, ending: exited}
		case flow == jumpsIndirect:
			return outcome{m, jumpedIndirect, m.targetOf(&inst)}
		case flow == jumps && how.straight && target < pc:
			return outcome{machine: m, ending: reachedGoal}
		case flow == jumps:
			alive = !slices.Contains(targets, target)
			pc, targets = target, append(targets, target)
		case flow == branches:
			if !how.straight && inBlob && !slices.Contains(targets, target) {
				untried, targets = append(untried, branch{target, &machine{m.Clone(), c.Arch}}), append(targets, target)
			}
		default:
			sp := m.Registers[symbolic.SP]
			if m.execute(&inst); m.Registers[symbolic.SP].Base != sp.Base || m.Registers[symbolic.SP].Add > sp.Add {
				popping = epilogue[c.Arch]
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
	case o.ending == jumpedIndirect && o.target.Known():
		return []Rule{{o.target, o.Registers[symbolic.SP], o.Registers[symbolic.FP], JavaCall}, o.returned(caller)}
	case o.ending == jumpedIndirect, o.ending == exited:
		return []Rule{o.returned(caller)}
	}
	return nil
}
