package lines

import (
	"maps"
	"slices"
)

// text is a string that readTexts fills in. It stays empty if it is in a file that we lack.
type text struct{ value string }

// textSection is a section with the offsets at which strings are wanted.
type textSection struct {
	*section
	wanted map[uint64]*wantedText
}

type wantedText struct {
	text
	offsetSize uint8 // of the slot, in .debug_str_offsets
}

func newTextSection(s *section) textSection { return textSection{s, map[uint64]*wantedText{}} }

func (s textSection) want(offset uint64) *wantedText {
	if s.wanted[offset] == nil {
		s.hold(recordBytes / 2)
		s.wanted[offset] = &wantedText{}
	}
	return s.wanted[offset]
}

// text asks for the string that v stands for. It returns nil if v is none.
func (u *unit) text(v *value) *text {
	f := u.file
	switch v.class {
	case inlineString:
		f.hold(len(v.bytes))
		return &text{string(v.bytes)}
	case stringOffset:
		return &f.str.want(v.number).text
	case lineStringOffset:
		return &f.lineStr.want(v.number).text
	case stringIndex:
		t := f.strOffsets.want(u.strOffsetsBase + v.number*uint64(u.offsetSize))
		t.offsetSize = u.offsetSize
		return &t.text
	case altStringOffset:
		if f.alt == nil {
			return &text{}
		}
		return &f.alt.str.want(v.number).text
	}
	return nil
}

func (f *debugFile) readTexts() {
	indirect := map[*wantedText]*wantedText{}
	f.strOffsets.visit(func(t *wantedText) { indirect[t] = f.str.want(f.strOffsets.uint(t.offsetSize)) })
	var buffer []byte
	for _, s := range []textSection{f.str, f.lineStr} {
		s.visit(func(t *wantedText) {
			buffer = s.string(buffer)
			s.hold(len(buffer))
			t.value = string(buffer)
		})
	}
	for t, source := range indirect {
		t.value = source.value
	}
}

// visit calls read at each wanted offset, in order.
func (s textSection) visit(read func(*wantedText)) {
	for _, offset := range slices.Sorted(maps.Keys(s.wanted)) {
		s.seek(offset)
		read(s.wanted[offset])
	}
}
