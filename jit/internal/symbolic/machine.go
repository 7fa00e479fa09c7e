package symbolic

import "slices"

// Machine is the state after some instructions, in terms of the state at the PC. It is for the instructions that move
// return addresses and stack pointers; whatever else is written becomes unknown.
type Machine struct {
	Registers [firstOpaque]Value
	stores    []store
	opaque    Register // the next opaque base
}

type store struct{ address, value Value }

// Start returns the machine at the PC.
func Start() Machine {
	m := Machine{opaque: firstOpaque}
	for r := SP; r < firstOpaque; r++ {
		m.Registers[r] = In(r)
	}
	return m
}

// Clone returns a machine for another path.
func (m *Machine) Clone() Machine {
	copied := *m
	copied.stores = slices.Clip(m.stores)
	return copied
}

// Load reads a word.
func (m *Machine) Load(address Value) Value {
	if !address.Known() {
		return Value{}
	}
	for _, s := range slices.Backward(m.stores) {
		if s.address == address {
			return s.value
		}
	}
	return address.Loaded()
}

// Store writes a word.
func (m *Machine) Store(address, v Value) {
	if address.Known() {
		m.stores = append(m.stores, store{address, v})
	}
}

// Holds reports whether a value is in a register, or has been stored.
func (m *Machine) Holds(v Value) bool {
	return slices.Contains(m.Registers[:], v) || slices.ContainsFunc(m.stores, func(s store) bool { return s.value == v })
}

// Set writes a register.
func (m *Machine) Set(r Register, v Value) {
	if r == SP && !v.Known() && m.opaque != Unknown {
		// What is pushed from here on can still be popped.
		v = In(m.opaque)
		m.opaque++
	}
	if r != Unknown {
		m.Registers[r] = v
	}
}
