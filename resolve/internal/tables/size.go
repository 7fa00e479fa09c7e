package tables

import "errors"

// Size is what tables take.
type Size struct {
	Fixed  int // in memory, for as long as they live
	Arrays int // in memory, until Spill
	Names  int // in memory, until ForgetNames
	Code   int // in memory, until Shapes.Forget
	Disk   int
}

// Memory returns all that is in memory.
func (s Size) Memory() int { return s.Fixed + s.Arrays + s.Names + s.Code }

// Size is zero if t is nil. It never blocks.
func (t *Tables) Size() Size {
	if t == nil {
		return Size{}
	}
	own, ownNames := t.Symbols.Bytes()
	debug, debugNames := t.debugSymbols.Bytes()
	s := Size{
		Fixed: own + debug, Names: ownNames + debugNames + t.functions.size(), Code: t.Shapes.Bytes(),
		Arrays: t.arrays.MemoryBytes() + t.debugArrays.MemoryBytes(), Disk: t.arrays.DiskBytes() + t.debugArrays.DiskBytes(),
	}
	if t.Go != nil {
		s.Fixed += t.Go.Bytes()
	}
	if t.Unwind != nil {
		s.Fixed += t.Unwind.Bytes()
	}
	return s
}

// OnDisk reports whether a lookup may have to wait for the disk.
func (t *Tables) OnDisk() bool { return t.arrays.DiskBytes()+t.debugArrays.DiskBytes() > 0 }

// WhileInMemory calls read unless the tables are OnDisk, and keeps them from moving there until it returns.
func (t *Tables) WhileInMemory(read func()) {
	t.arrays.WhileInMemory(func() { t.debugArrays.WhileInMemory(read) })
}

// Spill moves the tables' arrays to disk. It blocks.
func (t *Tables) Spill() error { return errors.Join(t.arrays.Spill(), t.debugArrays.Spill()) }

// ForgetNames drops the names that lookups have made. It does nothing if t is nil.
func (t *Tables) ForgetNames() {
	if t != nil {
		t.Symbols.Forget()
		t.debugSymbols.Forget()
		t.functions.forget()
	}
}
