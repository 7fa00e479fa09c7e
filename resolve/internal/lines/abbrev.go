package lines

import (
	"debug/dwarf"
	"slices"
)

// slot is the index in entry.at of an attribute that we use.
type slot uint8

const (
	ignored slot = iota
	atName
	atLinkageName
	atOrigin // DW_AT_abstract_origin, DW_AT_specification or DW_AT_signature
	atExternal
	atLowPC
	atHighPC
	atRanges
	atCallFile
	atCallLine
	atDeclLine
	atLineTable
	atCompDir
	atAddrBase
	atStrOffsetsBase
	atRnglistsBase
	atDwoName
	atDwoID
	atSplitRangesBase
	slotCount
)

// Vendors' attributes. GNU's are those of split DWARF before version 5.
const (
	attrMIPSLinkageName dwarf.Attr = 0x2007
	attrGNUDwoName      dwarf.Attr = 0x2130
	attrGNUDwoID        dwarf.Attr = 0x2131
	attrGNURangesBase   dwarf.Attr = 0x2132
	attrGNUAddrBase     dwarf.Attr = 0x2133
)

func slotOf(attr dwarf.Attr) slot {
	switch attr {
	case dwarf.AttrName:
		return atName
	case dwarf.AttrLinkageName, attrMIPSLinkageName:
		return atLinkageName
	case dwarf.AttrAbstractOrigin, dwarf.AttrSpecification, dwarf.AttrSignature:
		return atOrigin
	case dwarf.AttrExternal:
		return atExternal
	case dwarf.AttrLowpc:
		return atLowPC
	case dwarf.AttrHighpc:
		return atHighPC
	case dwarf.AttrRanges:
		return atRanges
	case dwarf.AttrCallFile:
		return atCallFile
	case dwarf.AttrCallLine:
		return atCallLine
	case dwarf.AttrDeclLine:
		return atDeclLine
	case dwarf.AttrStmtList:
		return atLineTable
	case dwarf.AttrCompDir:
		return atCompDir
	case dwarf.AttrAddrBase, attrGNUAddrBase:
		return atAddrBase
	case dwarf.AttrStrOffsetsBase:
		return atStrOffsetsBase
	case dwarf.AttrRnglistsBase:
		return atRnglistsBase
	case dwarf.AttrDwoName, attrGNUDwoName:
		return atDwoName
	case attrGNUDwoID:
		return atDwoID
	case attrGNURangesBase:
		return atSplitRangesBase
	}
	return ignored
}

// kind groups the DWARF tags that are treated alike.
type kind uint8

const (
	otherKind kind = iota
	unitKind
	functionKind
	inlinedKind
	namespaceKind
	classKind
)

func kindOf(tag dwarf.Tag) kind {
	switch tag {
	case dwarf.TagCompileUnit, dwarf.TagPartialUnit, dwarf.TagSkeletonUnit:
		return unitKind
	case dwarf.TagSubprogram:
		return functionKind
	case dwarf.TagInlinedSubroutine:
		return inlinedKind
	case dwarf.TagNamespace:
		return namespaceKind
	case dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		return classKind
	}
	return otherKind
}

// abbrev is the layout of an entry.
type abbrev struct {
	kind        kind
	hasChildren bool
	fields      []field
}

// field is one attribute to decode, after skipping the bytes of unused fixed-size attributes.
type field struct {
	skip     uint16
	slot     slot
	form     uint64 // 0 if there are only bytes to skip
	implicit uint64 // the value of a form that takes no bytes
}

// abbrevTable is parsed lazily, since for most units only the root entry is read.
type abbrevTable struct {
	next   uint64 // the offset of the first abbreviation not yet parsed
	dense  []abbrev
	sparse map[uint64]*abbrev // codes that are not 1, 2, 3...
	fields int
}

type abbrevKey struct {
	offset uint64
	format format
}

// maxCachedFields bounds both one table and the cache of tables, which dwz's many small units share.
const maxCachedFields = 1 << 17

func (f *debugFile) abbrevTable(u *unit) *abbrevTable {
	if f.cachedFields > maxCachedFields {
		clear(f.abbrevTables)
		f.cachedFields = 0
	}
	key := abbrevKey{u.abbrevOffset, u.format}
	t := f.abbrevTables[key]
	if t == nil {
		t = &abbrevTable{next: u.abbrevOffset, sparse: map[uint64]*abbrev{}}
		f.abbrevTables[key] = t
	}
	return t
}

func (t *abbrevTable) find(u *unit, code uint64) *abbrev {
	for {
		if code-1 < uint64(len(t.dense)) {
			return &t.dense[code-1]
		}
		if a := t.sparse[code]; a != nil {
			return a
		}
		s := u.file.abbrev
		s.seek(t.next)
		parsed := s.uleb()
		if parsed == 0 || t.fields > maxCachedFields {
			fail("the unit at %#x uses the undefined abbreviation %d", u.offset, code)
		}
		a := readAbbrev(s, u.format)
		if parsed == uint64(len(t.dense))+1 {
			t.dense = append(t.dense, a)
		} else {
			t.sparse[parsed] = new(a)
		}
		t.next = s.offset()
		t.fields += len(a.fields) + 2
		u.file.cachedFields += len(a.fields) + 2
	}
}

func readAbbrev(s *section, f format) abbrev {
	a := abbrev{kind: kindOf(dwarf.Tag(s.uleb())), hasChildren: s.byte() != 0}
	fields := make([]field, 0, 16)
	var next field
	for range maxAttributes {
		attr, form := s.uleb(), s.uleb()
		if attr == 0 && form == 0 {
			if next.skip > 0 {
				fields = append(fields, field{skip: next.skip})
			}
			a.fields = slices.Clone(fields)
			return a
		}
		next.form, next.implicit = form, 1
		if form == formImplicitConst {
			next.implicit = uint64(s.sleb())
		}
		if a.kind != otherKind {
			next.slot = slotOf(dwarf.Attr(attr))
		}
		if class, size := f.fixed(form); class != absent && next.slot == ignored {
			next.skip += uint16(size)
			continue
		}
		fields, next = append(fields, next), field{}
	}
	fail("an abbreviation has over %d attributes", maxAttributes)
	return a
}
