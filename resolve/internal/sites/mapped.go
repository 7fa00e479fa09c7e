package sites

import "sync"

// Mapped is the sites of an image, as one of its mappings has them.
type Mapped struct {
	sync.Locker        // guards Table
	Table              *Table
	Start, End, Offset uint64
}

// At returns the site at an address, or nil.
func (m *Mapped) At(address uint64) *Site {
	if address < m.Start || address >= m.End {
		return nil
	}
	return m.Table.Get(address - m.Start + m.Offset)
}
