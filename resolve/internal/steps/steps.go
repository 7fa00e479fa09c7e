// Package steps chooses the unwind rules for one address: from DWARF CFI, from Go's tables, or from its instructions.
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
	// Assumed is for generated code whose rules only assume a frame pointer.
	Assumed bool
	Source  Source
	// Raises marks the function that delivers an exception. See cfi.Rule.Raises.
	Raises            bool
	SwitchesStack     bool
	Root              bool // nothing called it
	Injected          bool // a signal handler made it seem called, so its return address is an interrupted PC
	KeepsFramePointer bool // while it makes a call
	Appended          bool // it is in none of its ELF file's segments, so only a runtime may know it
	OnlyAtCalls       bool // its table may be wrong for an interrupted frame; see cfi.Trust
	Unsupported       bool // it is code of an architecture that is not unwound

	Go *GoFrame // nil outside Go code
}

// Source says where the rules of an address come from.
type Source uint8

// The sources.
const (
	Convention   Source = iota // a runtime, or Go's tables
	Table                      // the unwind table of an ELF file
	Instructions               // there are no rules: the frame's Shape has to tell
)

// IsContextRoot knows where glibc's makecontext has a coroutine return to, on x86 and on arm64.
func IsContextRoot(name string) bool { return name == "__start_context" || name == "__startcontext" }

// ByFramePointer is for code of which nothing is known.
func ByFramePointer(a *arch.Arch) Steps {
	rule := cfi.FramePointerRule(a)
	return Steps{Interrupted: rule, Calling: rule, Assumed: true, KeepsFramePointer: true}
}

// ByRule is for code that an unwind table covers.
func ByRule(rule *cfi.Rule) Steps {
	return Steps{Interrupted: rule, Calling: rule, KeepsFramePointer: rule.KeepsFramePointer()}
}

// Native is for an address in an ELF file. The table may be nil, and the symbol zero.
func Native(a *arch.Arch, table *cfi.Table, address uint64, symbol symtab.Symbol) Steps {
	if IsContextRoot(symbol.Name) {
		return Steps{Root: true}
	}
	// glibc's table for swapcontext does not know that it switches stacks. Before Linux 5.8, that of arm64's signal
	// trampoline skips the interrupted function.
	if table != nil && symbol.Name != "swapcontext" && (symbol.Name != "__kernel_rt_sigreturn" || !a.HasLink()) {
		if rule, ok := table.Rule(address); ok {
			s, trust := byTable(rule), table.Trust(address)
			if s.OnlyAtCalls = trust == cfi.OnlyAtCalls; trust == cfi.Nowhere {
				return Steps{Source: Instructions}
			}
			return s
		}
		// A return address is looked up a byte early, and not every signal trampoline's table allows for that.
		if rule, ok := table.Rule(address + 1); ok && rule.Signal() {
			return byTable(rule)
		}
	}
	return Steps{Source: Instructions}
}

func byTable(rule *cfi.Rule) Steps {
	s := ByRule(rule)
	s.Source, s.Raises = Table, rule.Raises()
	return s
}
