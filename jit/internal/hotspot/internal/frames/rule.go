// Package frames works out, from HotSpot's x86-64 instructions, where the caller of a frame may be.
//
// HotSpot records a frame's size only for the body of compiled code. Anywhere else (prologues, epilogues, adapters,
// stubs, the interpreter's entries and returns) this package executes the code symbolically from the PC until it
// returns, jumps away or has built its frame. The results are unwind rules, best first, that depend only on the code.
// They are candidates: whoever applies one must check that it leads to a call site of the kind that the rule names.
package frames

import "github.com/proffs/proffs/jit/internal/code"

// register is a general register by DWARF number, plus 1 so that the zero value is unknown.
type register uint8

const (
	unknown register = iota
	rax
	rdx
	rcx
	rbx
	rsi
	rdi
	rbp
	rsp
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
	// Bases from here on stand for a stack pointer that was aligned or moved by an unknown amount.
	firstOpaque
)

// Value is a symbolic expression. It starts from a register's value at the PC, follows up to two pointers through the
// stack, and adds a constant.
type Value struct {
	base  register
	loads uint8
	slots [2]int32 // added before each load
	add   int32
}

func inRegister(r register) Value { return Value{base: r} }

func onStack(r register, offset int32) Value { return inRegister(r).plus(offset).loaded() }

// loaded is the word that was at an address when the PC was reached.
func (v Value) loaded() Value {
	if v.base == unknown || v.base >= firstOpaque || int(v.loads) == len(v.slots) {
		return Value{}
	}
	v.slots[v.loads], v.add = v.add, 0
	v.loads++
	return v
}

func (v Value) plus(n int32) Value {
	if v.base != unknown {
		v.add += n
	}
	return v
}

// At evaluates the value for a frame. Only SP and FP are known in a frame that was not interrupted.
func (v Value) At(c *code.Cursor) (uint64, bool) {
	var n uint64
	switch {
	case v.base == rsp:
		n = c.SP
	case v.base == rbp:
		n = c.FP
	case v.base != unknown && v.base < firstOpaque && int(v.base) <= len(c.Registers):
		n = c.Registers[v.base-1]
	default:
		return 0, false
	}
	for _, slot := range v.slots[:v.loads] {
		var ok bool
		if n, ok = c.Word(n + uint64(slot)); !ok {
			return 0, false
		}
	}
	return n + uint64(v.add), true
}

// Caller is the kind of call site that a rule must lead to.
type Caller uint8

// The kinds of call site.
const (
	JavaCall     Caller = iota // one that runs Java methods
	AnyCall                    // that, or any call instruction in generated code
	NativeCall                 // that, or native code
	CallToHere                 // a call whose target is in the callee's blob
	CompiledCall               // a Java call in compiled code
	AlignedCall                // a Java call that leaves SP a multiple of 16, as all of compiled code do
)

// Rule gives the registers of a frame's caller.
type Rule struct {
	PC, SP, FP Value
	Caller     Caller
}

// Fixed is the rule for a built frame of a known size, which counts the return address and the saved FP.
func Fixed(frameBytes uint64, caller Caller) Rule {
	return start().builtFrame(frameBytes, caller)
}

// framePointer is the rule for a frame that FP points to.
func framePointer(caller Caller) Rule {
	return Rule{onStack(rbp, 8), inRegister(rbp).plus(16), onStack(rbp, 0), caller}
}

// frameless is the rule for code that has pushed some words and left FP alone.
func frameless(words int32, caller Caller) Rule {
	return Rule{onStack(rsp, 8*words), inRegister(rsp).plus(8*words + 8), inRegister(rbp), caller}
}

// Code is a piece of a blob.
type Code struct {
	Address uint64
	Bytes   []byte
	// BlobStart and BlobEnd bound the blob's code. A jump beyond them is a tail call.
	BlobStart, BlobEnd uint64
}

// from returns the bytes at an address, which are none if it is outside the piece.
func (c Code) from(address uint64) []byte {
	if offset := address - c.Address; offset < uint64(len(c.Bytes)) {
		return c.Bytes[offset:]
	}
	return nil
}
