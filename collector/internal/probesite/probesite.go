// Package probesite chooses the instructions of a function that uprobes go on.
//
// The kernel emulates a few instructions, such as branches. Any other it must single-step, with a second trap, which
// makes a hit up to ten times as dear. So the probe for a function's calls goes on the first emulated instruction that
// every call reaches, and the arguments are followed to wherever they are by then.
package probesite

import (
	"math/bits"
	"slices"
)

// Register is an index into the kernel's struct pt_regs.
type Register uint8

// registers is a set of them.
type registers uint32

// Site is an instruction for a probe.
type Site struct {
	Offset    uint64 // in the file
	Stepped   bool   // the kernel does not emulate it
	Arguments []Register
}

// Needs is what a probe must find as it was at the function's entry.
type Needs struct {
	Arguments []int // by position
	Frame     bool  // the stack pointer and the return address, as a return probe does
}

// flow is where an instruction leads.
type flow uint8

const (
	onward   flow = iota // to the next one, as a call does too
	branches             // to its target, or to the next one
	jumps
	returns
	traps
	unknown // to a computed address, or it could not be decoded
)

// instruction is what matters of one.
type instruction struct {
	length   uint64
	emulated bool
	flow     flow
	target   uint64
	slot     uint64 // of a PLT entry's jump, where the address comes from

	// plain says that it does no more than the rest tells, so that a probe may come after it.
	plain        bool
	changesFrame bool
	writes       registers
	copies       registers // if not empty, the one register whose value it writes
}

// architecture decodes a machine's code.
type architecture struct {
	arguments []Register
	// decode is given at least one byte.
	decode func(code []byte, address uint64) instruction
	// targets calls visit with every address that a branch in some code may lead to. It may find too many.
	targets func(code []byte, address uint64, visit func(target uint64))
}

// maxPassed bounds the instructions before a site, and so how far its line is from the function's first.
const maxPassed = 24

// entry finds the site for the calls of the function whose code is given. Its Offset is from the function's start.
func (a *architecture) entry(code []byte, needs Needs) Site {
	holders := make([]registers, len(needs.Arguments))
	for i, position := range needs.Arguments {
		holders[i] = 1 << a.arguments[position]
	}
	siteAt := func(offset uint64, stepped bool) Site {
		site := Site{Offset: offset, Stepped: stepped}
		for _, held := range holders {
			site.Arguments = append(site.Arguments, Register(bits.TrailingZeros32(uint32(held))))
		}
		return site
	}
	first := siteAt(0, true)
	var passed []uint64 // where each instruction ends
	for at := uint64(0); at < uint64(len(code)) && len(passed) < maxPassed; passed = append(passed, at) {
		next := a.decode(code[at:], at)
		if next.emulated && !a.isEntered(code, passed) {
			return siteAt(at, false)
		}
		for i, held := range holders {
			if holders[i] &^= next.writes; held&next.copies != 0 {
				holders[i] |= next.writes
			}
		}
		if next.emulated || !next.plain || needs.Frame && next.changesFrame || slices.Contains(holders, 0) {
			break
		}
		at += next.length
	}
	return first
}

// isEntered reports whether a branch may lead to one of the offsets, as that of a loop does.
func (a *architecture) isEntered(code []byte, offsets []uint64) (entered bool) {
	a.targets(code, 0, func(target uint64) { entered = entered || slices.Contains(offsets, target) })
	return entered
}

// maxWalked bounds the instructions that exits looks at.
const maxWalked = 4096

// exits finds the return instructions that a call may end at, through tail calls too. codeAt returns nothing for an
// address that has no code, and linked 0 for a PLT slot that leads out of the file. complete is false if some path could
// not be followed.
func (a *architecture) exits(start uint64, codeAt func(uint64) []byte, linked func(slot uint64) uint64) (found []Site, complete bool) {
	complete = true
	seen := map[uint64]bool{}
	for pending := []uint64{start}; len(pending) > 0; {
		at := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[at] {
			continue
		}
		code := codeAt(at)
		if seen[at] = true; len(code) == 0 || len(seen) > maxWalked {
			complete = false
			continue
		}
		switch next := a.decode(code, at); {
		case next.slot != 0 && linked(next.slot) != 0:
			pending = append(pending, linked(next.slot))
		case next.slot != 0, next.flow == traps:
		case next.flow == onward:
			pending = append(pending, at+next.length)
		case next.flow == branches:
			pending = append(pending, at+next.length, next.target)
		case next.flow == jumps:
			pending = append(pending, next.target)
		case next.flow == returns:
			found = append(found, Site{Offset: at, Stepped: !next.emulated})
		default:
			complete = false
		}
	}
	return found, complete
}
