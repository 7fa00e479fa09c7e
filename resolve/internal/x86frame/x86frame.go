// Package x86frame finds the layout of a stack frame by reading x86 machine code, for code that has no unwind table
// or a wrong one. It needs no symbols, and does no I/O but through a [machinecode.Image].
//
// It runs instructions symbolically: a register holds "what rsp was at the start, plus 24" or "the word at that
// address". There are two ways to use that.
//
//   - Forward, from the address in question to a return. The state there says where the return address and the caller's
//     registers come from, whatever alloca and realignment did before. See forward.go.
//   - From the function's entry to the address, for code that never returns or leaves by an indirect jump. In a stripped
//     file the entry has to be searched for. See entry.go.
//
// The hazard of both is a call that does not return, since what follows it belongs to another frame. See calls.go.
//
// A [Layout] is a claim to be checked against the stack: the return address that it yields must follow a call that can
// have led to the frame. [Analyzer.CallBefore] gives what that check needs.
//
// Code is untrusted, so each question has a budget of instructions.
package x86frame

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/machinecode"
)

// A Register is a general register, numbered as instructions encode it.
type Register uint8

// The registers. R8 to R15 follow.
const (
	AX Register = iota
	CX
	DX
	BX
	SP
	BP
	SI
	DI
	R8

	RegisterCount = 16
)

// An Expression is Register plus Offsets[0]. For each further offset, the word at that address is loaded and the offset
// is added. With no offsets, the value is unknown.
type Expression struct {
	Register Register
	Offsets  []int64
}

// Known reports whether the expression has a value.
func (e Expression) Known() bool { return len(e.Offsets) > 0 }

func (e Expression) equal(other Expression) bool {
	return e.Register == other.Register && slices.Equal(e.Offsets, other.Offsets)
}

// A Layout gives the caller's registers in terms of the frame's.
type Layout struct {
	PC        Expression
	Registers [RegisterCount]Expression // SP is always known
	// Certain means that the instructions leave no other reading. Otherwise this is a guess, which holds only if the
	// caller's call names the function.
	Certain bool
}

// A Frame is what the code says of one address.
type Frame struct {
	// Root means that nothing called this code: it starts a program, a thread or a fiber.
	Root bool
	// Signal is the layout of the kernel's signal frame, if the code is the trampoline that a handler returns to.
	Signal *Layout
	// PastSignal means that the address is just past that trampoline, so that Signal holds only inside its system call.
	PastSignal bool
	// Abandoned means that the next few instructions load the stack pointer from a register other than the frame
	// pointer. In the function that delivers an exception, they are the jump to its handler.
	Abandoned bool
	// Layouts has the most trusted first.
	Layouts []Layout
	// Depth is how far the frame pointer is above the stack pointer, if HasDepth.
	Depth    uint64
	HasDepth bool
}

const (
	maxSteps         = 200_000 // instructions looked at for one question
	maxCachedDecodes = 16 << 10
	maxCachedCallees = 16 << 10
)

// An Analyzer answers questions about one image, and remembers what it has decoded. It is for one goroutine at a time.
type Analyzer struct {
	image machinecode.Image
	word  int64  // 4 or 8
	entry uint64 // of the program; 0 if it has none

	steps       int // left for this question
	decoded     map[uint64]instruction
	returns     map[uint64]callEffect
	callees     map[uint64]*machinecode.Callee
	calleeBytes int
}

// New returns an analyzer for 32-bit or 64-bit code, whose ELF header gives entry.
func New(image machinecode.Image, bits int, entry uint64) *Analyzer {
	return &Analyzer{
		image: image, word: int64(bits / 8), entry: entry,
		decoded: map[uint64]instruction{}, returns: map[uint64]callEffect{}, callees: map[uint64]*machinecode.Callee{},
	}
}

// Bytes estimates the memory held.
func (a *Analyzer) Bytes() int {
	const decodeBytes, effectBytes = 80, 32
	return len(a.decoded)*decodeBytes + len(a.returns)*effectBytes + a.calleeBytes
}

func (a *Analyzer) begin() {
	a.steps = maxSteps
	if len(a.returns)+len(a.callees) > maxCachedCallees {
		clear(a.returns)
		clear(a.callees) // calleeBytes stays, since those who asked keep them
	}
}

// spend takes one instruction from the budget, and reports whether there was one.
func (a *Analyzer) spend() bool {
	a.steps--
	return a.steps >= 0
}

// Frame analyzes the frame at an address.
func (a *Analyzer) Frame(q machinecode.Query) Frame {
	a.begin()
	var f Frame
	if f.Signal, f.PastSignal = a.signalFrame(q); f.Signal != nil && !f.PastSignal {
		return f
	}
	if f.Root = a.isRoot(q); f.Root {
		return f
	}
	if _, called := a.callBefore(q.PC); !called && !q.Interrupted {
		return f // no frame goes with a return address that no call pushed
	}
	f.Abandoned = a.loadsStackPointer(q.PC)
	forward := a.forward(q)
	if len(forward) > 0 && forward[0].Certain && forward[0].staysOnStack() {
		f.Layouts, forward = forward[:1:1], forward[1:]
		if !q.Thorough {
			return f
		}
	}
	// What is left of forward may lead through a switch to another stack, so the way from the entry goes first.
	a.steps = maxSteps
	entered := a.fromEntry(q)
	f.Depth, f.HasDepth = entered.depth, entered.hasDepth
	for _, certain := range []bool{true, false} {
		for _, l := range slices.Concat(entered.layouts, forward) {
			if l.Certain == certain && !slices.ContainsFunc(f.Layouts, l.sameReturn) {
				f.Layouts = append(f.Layouts, l)
			}
		}
	}
	return f
}

func (l Layout) staysOnStack() bool { return l.PC.Register == SP || l.PC.Register == BP }

func (l Layout) sameReturn(other Layout) bool { return l.PC.equal(other.PC) }

// calleeSaved lists the registers that the System V ABI has a function preserve.
func (a *Analyzer) calleeSaved() registerSet {
	if a.word == 4 {
		return setOf(BX, BP, SI, DI)
	}
	return setOf(BX, BP, R8+4, R8+5, R8+6, R8+7)
}
