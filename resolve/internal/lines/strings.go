package lines

import (
	"maps"
	"slices"
)

// lazyString is a string that readStrings fills in later. It stays empty if it is in a missing dwz file.
type lazyString struct{ value string }

// String returns "" for nil.
func (s *lazyString) String() string {
	if s == nil {
		return ""
	}
	return s.value
}

// stringSection is a section, and the offsets in it that have been requested.
type stringSection struct {
	*section
	wanted map[uint64]*stringRequest
}

type stringRequest struct {
	lazyString
	offsetSize uint8 // of the slot, in .debug_str_offsets
}

func newStringSection(s *section) stringSection { return stringSection{s, map[uint64]*stringRequest{}} }

func (s stringSection) request(offset uint64) *stringRequest {
	if s.wanted[offset] == nil {
		s.chargeMemory(recordBytes / 2)
		s.wanted[offset] = &stringRequest{}
	}
	return s.wanted[offset]
}

// requestString queues the string that v refers to for readStrings. It returns nil if v is not a string.
func (u *unit) requestString(v *value) *lazyString {
	f := u.file
	switch v.class {
	case inlineString:
		f.chargeMemory(len(v.bytes))
		return &lazyString{string(v.bytes)}
	case stringOffset:
		return &f.str.request(v.number).lazyString
	case lineStringOffset:
		return &f.lineStr.request(v.number).lazyString
	case stringIndex:
		t := f.strOffsets.request(u.strOffsetsBase + v.number*uint64(u.offsetSize))
		t.offsetSize = u.offsetSize
		return &t.lazyString
	case altStringOffset:
		if f.alt == nil {
			return &lazyString{}
		}
		return &f.alt.str.request(v.number).lazyString
	}
	return nil
}

func (f *debugFile) readStrings() {
	indirect := map[*stringRequest]*stringRequest{}
	f.strOffsets.visit(func(t *stringRequest) { indirect[t] = f.str.request(f.strOffsets.uint(t.offsetSize)) })
	var buffer []byte
	for _, s := range []stringSection{f.str, f.lineStr} {
		s.visit(func(t *stringRequest) {
			buffer = s.string(buffer)
			s.chargeMemory(len(buffer))
			t.value = string(buffer)
		})
	}
	for t, source := range indirect {
		t.value = source.value
	}
}

// visit calls read at each requested offset, in order, and then forgets them.
func (s stringSection) visit(read func(*stringRequest)) {
	for _, offset := range slices.Sorted(maps.Keys(s.wanted)) {
		s.seek(offset)
		read(s.wanted[offset])
	}
	clear(s.wanted)
}
