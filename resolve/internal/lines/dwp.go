package lines

// dwarfPackage is an open .dwp file.
type dwarfPackage struct {
	SplitFile
	sections *debugFile
	index    unitIndex
}

// unitIndex is .debug_cu_index (section 7.3.5 of DWARF 5, or version 2 from GNU's DWARF 4): a hash table of dwo ids,
// then the row of each, a row of section ids, and rows of offsets into those sections. It is read in place.
type unitIndex struct {
	*section
	version               uint16
	columns, units, slots uint64
}

// unitParts are the offsets of one unit's share of each section. In a .dwo file they are all 0.
type unitParts struct{ info, abbrev, strOffsets, rnglists uint64 }

const indexHeaderSize = 16

func readUnitIndex(s *section) unitIndex {
	const maxColumns = 16
	if s.size == 0 {
		fail("it has no %s", s.name)
	}
	x := unitIndex{section: s, version: uint16(s.uint(4))}
	x.columns, x.units, x.slots = s.uint(4), s.uint(4), s.uint(4)
	if x.version != 2 && x.version != 5 {
		fail("%s is of version %d, not 2 or 5", s.name, x.version)
	}
	if x.columns > maxColumns || x.slots&(x.slots-1) != 0 || x.units > x.slots {
		fail("%s has a damaged header", s.name)
	}
	s.after(12*x.slots + 4*x.columns*(1+x.units))
	return x
}

func (x unitIndex) find(dwoID uint64) (unitParts, bool) {
	mask := x.slots - 1
	slot, step := dwoID&mask, dwoID>>32&mask|1
	for range x.slots {
		x.seek(indexHeaderSize + 8*x.slots + 4*slot)
		row := x.uint(4)
		if row == 0 { // an empty slot
			break
		}
		if x.seek(indexHeaderSize + 8*slot); x.uint(8) == dwoID {
			return x.readRow(row), true
		}
		slot = (slot + step) & mask
	}
	return unitParts{}, false
}

// readRow counts rows from 1, as row 0 holds the section ids.
func (x unitIndex) readRow(row uint64) (parts unitParts) {
	const sectInfo, sectAbbrev, sectStrOffsets, sectRnglists = 1, 3, 6, 8
	if row > x.units {
		fail("%s refers to row %d of %d", x.name, row, x.units)
	}
	cell := func(row, column uint64) uint64 {
		x.seek(indexHeaderSize + 12*x.slots + 4*(row*x.columns+column))
		return x.uint(4)
	}
	for column := range x.columns {
		switch id, offset := cell(0, column), cell(row, column); {
		case id == sectInfo:
			parts.info = offset
		case id == sectAbbrev:
			parts.abbrev = offset
		case id == sectStrOffsets:
			parts.strOffsets = offset
		case id == sectRnglists && x.version == 5: // in version 2, this id is that of the macros
			parts.rnglists = offset
		}
	}
	return parts
}
