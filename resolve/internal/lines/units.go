package lines

import (
	"iter"
	"sort"
)

// debugFile is the debug sections of one ELF file, and the state of one lookup in them.
type debugFile struct {
	*budget
	source                                     sectionSource
	info, abbrev, line, addr, ranges, rnglists *section
	str, lineStr, strOffsets                   stringSection
	alt                                        *debugFile // may be nil

	units        []*unit // those whose headers have been read, in file order
	abbrevTables map[abbrevKey]*abbrevTable
	cachedFields int
	stack        []entry
	declarations map[uint64]*declaration
	unread       []*declaration // referenced, but not yet read
	postponed    []*declaration // left for the next pass
}

// unitWindow should hold all of one unit's data in a section, since a unit may be read several times.
const unitWindow = 8 << 20

// newDebugFile opens the sections whose names end in suffix: "" or ".dwo".
func newDebugFile(f sectionSource, suffix string, b *budget) *debugFile {
	return &debugFile{
		budget:       b,
		source:       f,
		info:         openSection(f, "info"+suffix, unitWindow, b),
		abbrev:       openSection(f, "abbrev"+suffix, unitWindow, b),
		ranges:       openSection(f, "ranges"+suffix, unitWindow, b),
		rnglists:     openSection(f, "rnglists"+suffix, unitWindow, b),
		addr:         openSection(f, "addr"+suffix, unitWindow/2, b),
		line:         openSection(f, "line"+suffix, unitWindow/8, b),
		str:          newStringSection(openSection(f, "str"+suffix, maxString+sequentialWindow, b)),
		lineStr:      newStringSection(openSection(f, "line_str"+suffix, maxString+sequentialWindow, b)),
		strOffsets:   newStringSection(openSection(f, "str_offsets"+suffix, sequentialWindow, b)),
		abbrevTables: map[abbrevKey]*abbrevTable{},
		declarations: map[uint64]*declaration{},
	}
}

// unit is a compilation unit, or one of dwz's partial units.
type unit struct {
	format
	file                    *debugFile
	offset, firstEntry, end uint64
	abbrevOffset            uint64
	isTypeUnit, isSplit     bool
	dwoID                   uint64 // of a skeleton or split unit
	// From the unit's root entry, or for a split unit from joinSkeleton.
	lowPC                                  value
	addrBase, strOffsetsBase, rnglistsBase uint64
	infoBase                               uint64 // in a package, added to a DW_FORM_ref_addr
	rangesBase                             uint64 // added to the offset of a range list
	splitRangesBase                        uint64 // in a skeleton before DWARF 5, the split unit's rangesBase
}

// Unit types whose headers have more fields.
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// nextUnit reads the header of the first unit not yet known. It returns nil after the last.
func (f *debugFile) nextUnit() *unit {
	var offset uint64
	if len(f.units) > 0 {
		offset = f.units[len(f.units)-1].end
	}
	if offset == f.info.size {
		return nil
	}
	u := f.readUnitHeader(offset)
	f.units = append(f.units, u)
	return u
}

func (f *debugFile) readUnitHeader(offset uint64) *unit {
	s, u := f.info, &unit{file: f, offset: offset}
	s.seek(u.offset)
	u.end, u.offsetSize = s.length()
	switch u.version = uint16(s.uint(2)); u.version {
	case 2, 3, 4:
		u.abbrevOffset, u.addressSize = s.uint(u.offsetSize), s.byte()
	case 5:
		kind := s.byte()
		u.addressSize, u.abbrevOffset = s.byte(), s.uint(u.offsetSize)
		switch kind {
		case unitSkeleton, unitSplitCompile:
			u.dwoID = s.uint(8)
		case unitType, unitSplitType:
			u.isTypeUnit = true
			s.skip(8 + uint64(u.offsetSize))
		}
	default:
		fail("the unit at %#x is of DWARF version %d, not 2 to 5", u.offset, u.version)
	}
	u.firstEntry = s.offset()
	if u.firstEntry > u.end || u.addressSize != 4 && u.addressSize != 8 {
		fail("the unit at %#x has a damaged header", u.offset)
	}
	f.chargeMemory(recordBytes)
	return u
}

func (f *debugFile) unitAt(offset uint64) *unit {
	for len(f.units) == 0 || f.units[len(f.units)-1].end <= offset {
		if f.nextUnit() == nil {
			fail("a reference to %#x is outside .debug_info", offset)
		}
	}
	return f.units[sort.Search(len(f.units), func(i int) bool { return f.units[i].end > offset })]
}

// entry is a debugging information entry (DIE). The attributes of otherKind entries are skipped.
type entry struct {
	offset uint64
	kind   kind
	at     [slotCount]value
	scope  *scope // the innermost function or inlined call at or above it, if that covers a query
}

func (e *entry) has(s slot) bool { return e.at[s].class != absent }

// entries walks the unit's tree. For each entry that is not of otherKind, it yields the path from the root to it.
// The path's memory is reused, so only one walk of a file can be in progress at a time.
func (u *unit) entries() iter.Seq[[]entry] {
	return func(yield func([]entry) bool) {
		f, s := u.file, u.file.info
		abbrevs := f.abbrevTable(u)
		s.seek(u.firstEntry)
		for depth := 0; s.offset() < u.end; {
			offset, code := s.offset(), s.uleb()
			if code == 0 {
				if depth--; depth <= 0 {
					return
				}
				continue
			}
			if depth == len(f.stack) {
				if depth == maxNesting {
					fail("entries are nested over %d deep at %#x", maxNesting, offset)
				}
				f.stack = append(f.stack, entry{})
			}
			a, e := abbrevs.find(u, code), &f.stack[depth]
			e.offset, e.kind, e.scope = offset, a.kind, nil
			u.readAttributes(a, e)
			if depth > 0 {
				e.scope = f.stack[depth-1].scope
			} else if a.kind == unitKind {
				u.readBases(e)
			} else {
				return
			}
			if a.kind != otherKind && !yield(f.stack[:depth+1]) {
				return
			}
			if a.hasChildren {
				depth++
			} else if depth == 0 {
				return
			}
		}
	}
}

func (u *unit) readAttributes(a *abbrev, e *entry) {
	if a.kind != otherKind {
		for i := range e.at {
			e.at[i].class, e.at[i].number = absent, 0
		}
	}
	s := u.file.info
	for i := range a.fields {
		field := &a.fields[i]
		s.skip(uint64(field.skip))
		switch v := &e.at[field.slot]; field.form {
		case 0:
		case formImplicitConst, formFlagPresent:
			v.class, v.number = constant, field.implicit
		default:
			u.read(s, field.form, v)
		}
	}
}

func (u *unit) readBases(root *entry) {
	if u.isSplit {
		return
	}
	if root.has(atDwoID) {
		u.dwoID = root.at[atDwoID].number
	}
	u.splitRangesBase = root.at[atSplitRangesBase].number
	u.lowPC = value{class: root.at[atLowPC].class, number: root.at[atLowPC].number}
	u.addrBase = root.at[atAddrBase].number
	u.strOffsetsBase = root.at[atStrOffsetsBase].number
	u.rnglistsBase = root.at[atRnglistsBase].number
}
