// Package steps chooses the unwind rules for one address: from DWARF CFI, from Go's tables, or by frame pointer.
package steps

import (
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// Steps says how to get from an address to its caller. The zero value knows no way.
type Steps struct {
	// Interrupted is for a frame that was stopped at the address, and Calling for one that made a call there.
	Interrupted, Calling *cfi.Rule
	// Assumed means that no table covers the address, so the rules only assume a frame pointer.
	Assumed bool
	// MayBeFrameless means that an interrupted frame may not have set its frame pointer; its Shape tells.
	MayBeFrameless bool
	// RootIfNoFramePointer is for code that ends a stack by clearing the frame pointer.
	RootIfNoFramePointer bool
	SwitchesStack        bool
	Root                 bool // nothing called it
	Injected             bool // a signal handler made it seem called, so its return address is an interrupted PC
	KeepsFramePointer    bool // while it makes a call

	Go *GoFrame // nil outside Go code
}

// Shape is what a function's instructions tell of its frame at one address, where tables and registers do not.
type Shape struct {
	// Frameless is the rule for a frame stopped before its prologue set the frame pointer, or after its epilogue
	// restored it. It is nil elsewhere.
	Frameless *cfi.Rule
	// Depth is how far the frame pointer is above the stack pointer.
	Depth    uint64
	HasDepth bool
}

// ContextRoot is where glibc's makecontext has a coroutine return to.
const ContextRoot = "__start_context"

// entryBytes covers the loader's start-up code, which has no unwind table.
const entryBytes = 256

// ByFramePointer is for code of which nothing is known.
func ByFramePointer(a *arch.Arch) Steps {
	rule := cfi.FramePointerRule(a)
	return Steps{Interrupted: rule, Calling: rule, Assumed: true, KeepsFramePointer: true}
}

// ByRule is for code that an unwind table covers.
func ByRule(rule *cfi.Rule) Steps {
	return Steps{Interrupted: rule, Calling: rule, KeepsFramePointer: rule.KeepsFramePointer()}
}

// Native is for an address in an ELF file with the given entry point. The table may be nil, and the symbol zero.
func Native(a *arch.Arch, table *cfi.Table, entry, address uint64, symbol symtab.Symbol) Steps {
	if symbol.Name == ContextRoot {
		return Steps{Root: true}
	}
	if table != nil {
		if rule, ok := table.Rule(address); ok {
			return ByRule(rule)
		}
		// A thread that is in rt_sigreturn has its PC just past the end of the signal trampoline.
		if rule, ok := table.Rule(address - 1); ok && rule.Signal() && address != symbol.Start {
			return ByRule(rule)
		}
	}
	s := ByFramePointer(a)
	s.RootIfNoFramePointer = address-entry < entryBytes
	if symbol.Stub || (symbol.Name != "" && address == symbol.Start) {
		s.Interrupted = cfi.FixedRule(a, 0, false)
	} else {
		s.MayBeFrameless = true
	}
	if table != nil && symbol.Name == "" {
		// No call returns to the first byte of a function. Such a return address was written by code like
		// makecontext, and has no frame to go with it.
		if _, ok := table.Rule(address + 1); ok {
			s.Calling, s.KeepsFramePointer = nil, false
		}
	}
	return s
}
