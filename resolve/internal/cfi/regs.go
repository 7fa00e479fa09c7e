// Package cfi finds a function's caller from DWARF call frame information.
//
// Load or Parse gives a Table. Table.Rule runs one function's frame program up
// to an address and returns a Rule, which says where the caller's registers
// are at that address. Rule.Step applies it to a sample's registers and copied
// stack. Finding a rule takes about a microsecond and a step some nanoseconds,
// so keep the rule of each address.
//
// A return address points past its call, perhaps into the next function: look
// up the address before it, except in the innermost frame and in the frame
// that follows a signal frame.
//
// The package knows no register by name. A table and its rules belong to one
// arch.Arch, which need not be this machine's.
//
// Tables come from untrusted files. Sizes, programs and expressions are all
// bounded, and a corrupt record costs only its own function's rules.
package cfi

import (
	"encoding/binary"

	"github.com/proffs/proffs/resolve/internal/arch"
)

// Regs holds one frame's registers, by DWARF number.
type Regs struct {
	Value [arch.MaxRegisters]uint64
	Known uint64 // bit n is set when Value[n] is valid
}

// Has reports whether a register's value is known.
func (r *Regs) Has(reg uint8) bool { return r.Known>>(reg&63)&1 != 0 }

// Set makes a register's value known.
func (r *Regs) Set(reg uint8, value uint64) {
	r.Value[reg] = value
	r.Known |= 1 << (reg & 63)
}

func (r *Regs) get(reg uint64) (uint64, bool) {
	if reg >= arch.MaxRegisters || r.Known&(1<<reg) == 0 {
		return 0, false
	}
	return r.Value[reg], true
}

// Stack is the part of a thread's stack that was copied with a sample.
type Stack struct {
	Base  uint64 // the address of Bytes[0]: the sample's stack pointer
	Bytes []byte
}

// Word returns the word at addr, if all of it was copied.
func (s Stack) Word(a *arch.Arch, addr uint64) (uint64, bool) {
	if a.WordSize == 8 {
		return s.word64(addr)
	}
	return s.sized(addr, a.WordSize)
}

func (s Stack) word64(addr uint64) (uint64, bool) {
	offset := addr - s.Base
	end := offset + 8
	if end < offset || end > uint64(len(s.Bytes)) {
		return 0, false
	}
	return binary.LittleEndian.Uint64(s.Bytes[offset:end:end]), true
}

// sized is Word for one to eight bytes.
func (s Stack) sized(addr, size uint64) (uint64, bool) {
	offset, copied := addr-s.Base, uint64(len(s.Bytes))
	if offset > copied || copied-offset < size {
		return 0, false
	}
	var word [8]byte
	copy(word[:size], s.Bytes[offset:])
	return binary.LittleEndian.Uint64(word[:]), true
}
