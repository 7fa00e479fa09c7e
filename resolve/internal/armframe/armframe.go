// Package armframe finds the layout of a stack frame by reading arm64 machine code, for code that has no unwind table,
// or one that is right only at calls. It needs no symbols, and does no I/O but through a [machinecode.Image].
//
// Like package x86frame it runs instructions symbolically, in two ways:
//
//   - Forward, from the address in question to a return. See forward.go.
//   - From the function's entry to the address, for code that never returns or leaves by an indirect jump. See entry.go.
//
// The link register does much of the work. A call destroys it, so a path that runs past a call that does not return,
// into the next function, returns to no known address and is dropped. And an instruction that saves it marks a
// prologue, which is how a function's entry is found in a stripped file.
//
// A [Layout] is a claim to be checked against the stack: the return address that it yields must follow a call that can
// have led to the frame. [Analyzer.CallBefore] gives what that check needs.
//
// Code is untrusted, so each question has a budget of instructions.
package armframe

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// A Layout gives each of the caller's registers, by its DWARF number, in terms of the frame's.
type Layout []cfi.Formula

// A Frame is what the code says of one address.
type Frame struct {
	// Root means that nothing called this code: it starts a program, a thread or a fiber.
	Root bool
	// Signal is the layout of the kernel's signal frame, if the code is the trampoline that a handler returns to.
	Signal Layout
	// PastSignal means that the address is just past that trampoline, so that Signal holds only inside its system call.
	PastSignal bool
	// PastSystemCall means that one of the last few instructions was a system call.
	PastSystemCall bool
	// Abandoned means that the next few instructions add an unknown amount to the stack pointer. In the function that
	// delivers an exception, they are the jump to its handler.
	Abandoned bool
	// Certain layouts are the only reading of the instructions. One of Guesses holds only if the caller's call names the
	// function.
	Certain, Guesses []Layout
	// Depth is how far the frame pointer is above the stack pointer, if HasDepth.
	Depth    uint64
	HasDepth bool
}

const (
	maxSteps         = 200_000 // instructions looked at for one question
	maxCachedCallees = 16 << 10
)

var calleeSaved = uint32(arch.ARM64.CalleeSaved)

// An Analyzer answers questions about one image. It is for one goroutine at a time.
type Analyzer struct {
	image machinecode.Image
	entry uint64 // of the program; 0 if it has none

	steps       int             // left for this question
	returns     map[uint64]bool // by a function's entry
	callees     map[uint64]*machinecode.Callee
	calleeBytes int
}

// New returns an analyzer for a file whose ELF header gives entry.
func New(image machinecode.Image, entry uint64) *Analyzer {
	return &Analyzer{image: image, entry: entry, returns: map[uint64]bool{}, callees: map[uint64]*machinecode.Callee{}}
}

// Bytes estimates the memory held.
func (a *Analyzer) Bytes() int {
	const entryBytes = 24
	return len(a.returns)*entryBytes + a.calleeBytes
}

func (a *Analyzer) begin() {
	if a.steps = maxSteps; len(a.returns)+len(a.callees) > maxCachedCallees {
		clear(a.returns)
		clear(a.callees) // calleeBytes stays, since those who asked keep them
	}
}

// spend reports whether the budget had that much.
func (a *Analyzer) spend(steps int) bool {
	a.steps -= steps
	return a.steps >= 0
}

func (a *Analyzer) word(pc uint64) word {
	if pc%instructionSize != 0 {
		return 0
	}
	return wordOf(a.image.Code(pc))
}

func (a *Analyzer) instruction(pc uint64) instruction { return decode(a.word(pc)) }

// Frame analyzes the frame at an address.
func (a *Analyzer) Frame(q machinecode.Query) Frame {
	a.begin()
	var f Frame
	if f.Signal, f.PastSignal = a.signalFrame(q); f.Signal != nil {
		return f
	}
	if !q.Interrupted && a.instruction(q.PC-instructionSize).op != opCall {
		f.Root = a.endsFiber(q.PC)
		return f // no frame goes with a return address that no call made
	}
	if f.Root = a.startsProgram(instructionOf(q)) || a.startsThread(instructionOf(q)); f.Root {
		return f
	}
	f.PastSystemCall, f.Abandoned = q.Interrupted && a.followsSystemCall(q.PC), a.movesStackPointer(q.PC)
	ahead, tailCall := a.forward(q)
	if f.add(ahead, true); ahead != nil && !q.Thorough {
		return f
	}
	a.steps = maxSteps
	if a.fromEntry(q, &f); len(f.Certain) == 0 && q.Interrupted {
		if tailCall != nil {
			f.add(tailCall, len(f.Guesses) == 0)
		} else {
			// A leaf with no frame. It may be longjmp, which has loaded another frame's registers.
			f.add(newLayout(initial(lr), initial(sp), func(register) value { return value{} }), false)
		}
	}
	return f
}

// instructionOf returns the address of the instruction that a frame is at.
func instructionOf(q machinecode.Query) uint64 {
	if q.Interrupted {
		return q.PC
	}
	return q.PC - instructionSize
}

func (f *Frame) add(l Layout, certain bool) {
	list := &f.Guesses
	if certain {
		list = &f.Certain
	}
	if l != nil && !slices.ContainsFunc(*list, l.sameReturn) {
		*list = append(*list, l)
	}
}

func (l Layout) sameReturn(other Layout) bool {
	same := func(r register) bool { return l[r].Reg == other[r].Reg && slices.Equal(l[r].Offsets, other[r].Offsets) }
	return same(sp) && same(arch.ARM64.PC)
}

// newLayout returns nil unless pc and the stack pointer are known.
func newLayout(pc, callerSP value, saved func(register) value) Layout {
	l := make(Layout, arch.ARM64.Registers)
	l[arch.ARM64.PC], l[sp] = pc.formula(), callerSP.formula()
	for r := range lr {
		if calleeSaved>>r&1 != 0 {
			l[r] = saved(r).formula()
		}
	}
	if l[arch.ARM64.PC].Offsets == nil || l[sp].Offsets == nil {
		return nil
	}
	return l
}
