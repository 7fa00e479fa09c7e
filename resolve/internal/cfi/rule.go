package cfi

import "github.com/proffs/proffs/resolve/internal/arch"

// Outcome says how a step ended.
type Outcome uint8

const (
	Caller     Outcome = iota // the registers are now the caller's
	Outermost                 // the frame has no caller: the stack is whole
	OutOfStack                // the step needs bytes outside the copy
	Broken                    // it needs an unknown register, or makes no sense
)

func (o Outcome) String() string {
	return [...]string{"caller", "outermost", "out of stack", "broken"}[o]
}

// A Rule recovers the caller's registers at one address. It is immutable.
//
// Everything is relative to the canonical frame address (CFA), the caller's
// stack pointer before its call. Nearly always that is a register plus a
// constant, with the return address and the saved registers at fixed offsets
// from it, and the fields here say it all.
type Rule struct {
	arch    *arch.Arch
	general *generalRule // if set, it decides instead

	cfaOffset    int64
	kept         uint64 // registers that the function has left as they were
	saved        uint64 // those that have a slot
	returnOffset int32
	cfaReg       uint8
	slotCount    uint8
	signal       bool
	assumed      bool // from a convention, not from a table
	slots        [maxSlots]slot
}

// A slot is where a register was saved, from the CFA.
type slot struct {
	offset int32
	reg    uint8
}

// maxSlots is the most registers that an architecture's functions save: arm64's x19 to x29.
const maxSlots = 11

// FramePointerRule follows the chain of frame pointers. A frame pointer that
// does not point up the stack, zero included, is Broken: code that keeps none
// may hold anything in that register. For one of arch.All it does not allocate.
func FramePointerRule(a *arch.Arch) *Rule {
	for _, rule := range framePointerRules {
		if rule.arch == a {
			return rule
		}
	}
	return newFramePointerRule(a)
}

var framePointerRules = func() (rules []*Rule) {
	for _, a := range arch.All {
		rules = append(rules, newFramePointerRule(a))
	}
	return rules
}()

func newFramePointerRule(a *arch.Arch) *Rule {
	word := int32(a.WordSize)
	return &Rule{
		arch: a, cfaReg: a.FP, cfaOffset: int64(2 * word), returnOffset: -word, assumed: true,
		saved: 1 << a.FP, slotCount: 1, slots: [maxSlots]slot{{offset: -2 * word, reg: a.FP}},
	}
}

// FixedRule steps over frameBytes of stack and the return address above them.
// If savedFP, the caller's frame pointer is the top word of those bytes, and
// otherwise it is still in its register. Other callee-saved registers stay
// known only if the frame is empty. A rule that the caller does not keep costs
// no allocation.
func FixedRule(a *arch.Arch, frameBytes uint64, savedFP bool) *Rule {
	r := &Rule{arch: a, cfaReg: a.SP, cfaOffset: int64(frameBytes + a.WordSize), returnOffset: -int32(a.WordSize), kept: 1 << a.FP, assumed: true}
	if frameBytes == 0 {
		r.kept = a.CalleeSaved
	}
	if savedFP {
		r.saved = 1 << a.FP
		r.kept &^= r.saved
		r.slots[0], r.slotCount = slot{offset: 2 * r.returnOffset, reg: a.FP}, 1
	}
	return r
}

// Signal reports a signal frame. The PC that it yields is the interrupted
// instruction's own, not a return address.
func (r *Rule) Signal() bool { return r.signal }

// KeepsFramePointer reports whether the frame pointer points at the caller's
// frame pointer, with the return address above it.
func (r *Rule) KeepsFramePointer() bool {
	offset, ok := r.frameRecord()
	return ok && r.cfaReg == r.arch.FP && offset == 0
}

// MayKeepFramePointer is for arm64, where GCC's tables go by the stack pointer,
// and do not say whether the frame pointer has been set. It reports whether the
// two words that it would point at are there, and how far above the stack pointer.
func (r *Rule) MayKeepFramePointer() (depth uint64, ok bool) {
	offset, ok := r.frameRecord()
	return uint64(offset), ok && r.cfaReg == r.arch.SP && r.arch.HasLink()
}

// frameRecord finds the saved frame pointer with the return address above it,
// as an offset from the CFA's register.
func (r *Rule) frameRecord() (offset int64, ok bool) {
	for _, s := range r.slots[:r.slotCount] {
		if s.reg == r.arch.FP {
			return r.cfaOffset + int64(s.offset), r.returnOffset == s.offset+int32(r.arch.WordSize)
		}
	}
	return 0, false
}

// Step turns regs into the caller's, or leaves them alone and says why not.
// Registers that the rule cannot recover become unknown. It does not allocate.
// A corrupt table or stack can lead in a circle, so bound the number of steps.
func (r *Rule) Step(regs *Regs, stack Stack) Outcome {
	a := r.arch
	if r.general != nil {
		return r.general.step(a, regs, stack, r.signal)
	} else if a.WordSize != 8 {
		return r.stepNarrow(regs, stack)
	}
	known := regs.Known
	if known>>(a.SP&63)&(known>>(r.cfaReg&63))&1 == 0 {
		return Broken
	}
	cfa := regs.Value[r.cfaReg] + uint64(r.cfaOffset)
	returnSlot := cfa + uint64(r.returnOffset)
	if returnSlot < regs.Value[a.SP] {
		return Broken
	}
	pc, ok := stack.word64(returnSlot)
	if !ok {
		return OutOfStack
	}
	if pc == 0 {
		// Coroutine libraries end a stack this way, but a guess that lands
		// on a zero proves nothing.
		if r.assumed {
			return Broken
		}
		return Outermost
	}
	recovered := known&r.kept | r.saved | 1<<(a.SP&63) | 1<<(a.PC&63)
	for _, s := range r.slots[:r.slotCount] {
		addr := cfa + uint64(s.offset)
		if value, ok := stack.word64(addr); ok {
			regs.Value[s.reg] = value
		} else if bit := uint64(1) << s.reg; known&bit == 0 || !stack.popped(addr) {
			recovered &^= bit
		}
	}
	regs.Value[a.SP], regs.Value[a.PC], regs.Known = cfa, pc&a.CodeAddressMask, recovered
	return Caller
}

// stepNarrow is Step for words of under eight bytes. Step runs for every frame
// of every sample, and takes half the time when the word size is a constant.
func (r *Rule) stepNarrow(regs *Regs, stack Stack) Outcome {
	var columns [maxSlots]numberedColumn
	for i, s := range r.slots[:r.slotCount] {
		columns[i] = numberedColumn{column{kind: atOffset, number: int64(s.offset)}, s.reg}
	}
	g := generalRule{
		cfa:      frameAddress{reg: uint64(r.cfaReg), offset: r.cfaOffset},
		returnPC: column{kind: atOffset, number: int64(r.returnOffset)},
		columns:  columns[:r.slotCount], kept: r.kept,
	}
	outcome := g.step(r.arch, regs, stack, false)
	if outcome == Outermost && r.assumed {
		return Broken
	}
	return outcome
}

// popped reports whether a save slot lies just under the copy. Compilers leave
// a register's rule in force through the epilogue, because the red zone keeps
// the slot intact. The copy lacks it, but the register has its value back.
func (s Stack) popped(addr uint64) bool {
	const redZone = 128
	return addr < s.Base && s.Base-addr <= redZone
}
