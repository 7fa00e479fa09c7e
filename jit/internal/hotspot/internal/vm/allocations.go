package vm

import (
	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// AllocationLayout has the offsets of Klass::_name, Symbol::_length, Symbol::_body and Thread::_allocated_bytes.
type AllocationLayout struct{ ClassName, SymbolLength, SymbolBody, ThreadAllocated uint16 }

// ReadAllocationLayout works as soon as the library's static constructors have run, so before any object is made.
func ReadAllocationLayout(memory *remote.Memory, exported elfsym.Symbols) (AllocationLayout, error) {
	t, err := readFields(remote.NewPageCache(memory), exported)
	if err != nil {
		return AllocationLayout{}, err
	}
	at := func(name string) uint16 { return uint16(t.offset(name)) }
	l := AllocationLayout{at("Klass::_name"), at("Symbol::_length"), at("Symbol::_body"), at("Thread::_allocated_bytes")}
	if t.err == nil && (l.ClassName == 0 || l.SymbolBody == 0 || l.ThreadAllocated == 0) {
		return l, ErrStarting
	}
	return l, t.err
}
