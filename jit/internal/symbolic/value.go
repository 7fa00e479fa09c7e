// Package symbolic executes instructions on registers whose values are not known yet. What it finds depends only on the
// code, so it can be kept, and applied to each sample at that address.
package symbolic

import "github.com/proffs/proffs/jit/internal/code"

// Register is a general register of either architecture.
type Register uint8

// The registers. Any other is General plus its DWARF number.
const (
	Unknown Register = iota
	SP
	FP
	General
	LR = General + 30 // of arm64
	// Bases from here on stand for a stack pointer that was aligned or moved by an unknown amount.
	firstOpaque = LR + 1
)

// Value is an expression. It starts from a register's value at the PC, follows up to two pointers through the stack, and
// adds a constant. The zero value is unknown.
type Value struct {
	Base  Register
	Loads uint8
	slots [2]int32 // added before each load
	Add   int32
}

// In is a register's value at the PC.
func In(r Register) Value { return Value{Base: r} }

// OnStack is the word at an offset from there.
func OnStack(r Register, offset int32) Value { return In(r).Plus(offset).Loaded() }

// Known reports whether the value is any expression.
func (v Value) Known() bool { return v.Base != Unknown }

// Loaded is the word that was at an address when the PC was reached.
func (v Value) Loaded() Value {
	if !v.Known() || v.Base >= firstOpaque || int(v.Loads) == len(v.slots) {
		return Value{}
	}
	v.slots[v.Loads], v.Add = v.Add, 0
	v.Loads++
	return v
}

// Plus adds a constant.
func (v Value) Plus(n int32) Value {
	if v.Known() {
		v.Add += n
	}
	return v
}

// At evaluates the value for a frame. Only SP and FP are known in a frame that was not interrupted.
func (v Value) At(c *code.Cursor) (uint64, bool) {
	var n uint64
	switch {
	case v.Base == SP:
		n = c.SP
	case v.Base == FP:
		n = c.FP
	case v.Known() && v.Base < firstOpaque && int(v.Base-General) < len(c.Registers):
		n = c.Registers[v.Base-General]
	default:
		return 0, false
	}
	for _, slot := range v.slots[:v.Loads] {
		var ok bool
		if n, ok = c.Word(n + uint64(slot)); !ok {
			return 0, false
		}
	}
	return n + uint64(v.Add), true
}
