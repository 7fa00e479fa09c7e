package cfi

// Bounds returns the code that the record for an address describes: a function,
// or a part that the compiler moved out of one.
func (t *Table) Bounds(vaddr uint64) (start, size uint64, ok bool) {
	for i := range t.sections {
		if _, f, ok := t.sections[i].find(vaddr); ok {
			return f.start, f.size, true
		}
	}
	if t.sframe != nil {
		return t.sframe.Bounds(vaddr)
	}
	return 0, 0, false
}
