package cfi

import (
	"bytes"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/spill"
)

// A section is the contents of .eh_frame or .debug_frame: a run of records.
// A CIE holds what many functions share, and an FDE describes one function.
type section struct {
	arch  *arch.Arch
	data  *spill.Array[byte]
	vaddr uint64
	debug bool // .debug_frame, which marks and refers to CIEs differently
	index index
}

type record struct {
	body         reader // what follows the id; empty in a terminator
	offset, next uint64
	isCIE        bool
	isFDE        bool
	cieOffset    uint64
}

// maxRecordBytes is far more than the rules of any function take.
const maxRecordBytes = 4 << 20

func (s *section) record(data *spill.Window[byte], offset uint64) (record, bool) {
	const longestHead = 12
	r := reader{data: data.From(int(offset), longestHead), vaddr: s.vaddr + offset, wordSize: uint8(s.arch.WordSize)}
	length, idSize := r.unsigned(4), uint64(4)
	if length == 0xffffffff {
		length = r.unsigned(8)
		if s.debug {
			idSize = 8
		}
	}
	if r.bad || length > maxRecordBytes {
		return record{}, false
	}
	r.data = data.From(int(offset), r.pos+int(length))
	idOffset := offset + uint64(r.pos)
	rec := record{body: r.part(length), offset: offset, next: idOffset + length}
	if length == 0 {
		return rec, !r.bad
	}
	id := rec.body.unsigned(idSize)
	if s.debug {
		rec.isCIE, rec.cieOffset = id == ^uint64(0)>>(64-8*idSize), id
	} else {
		rec.isCIE, rec.cieOffset = id == 0, idOffset-id
	}
	rec.isFDE = !rec.isCIE
	return rec, !rec.body.bad
}

type cie struct {
	arch         *arch.Arch
	codeAlign    uint64
	dataAlign    int64
	returnColumn uint8
	addresses    encoding
	augmented    bool // its FDEs have a block of augmentation data
	signal       bool
	program      reader
}

const maxAugmentation = 16

func (s *section) cie(offset uint64) (cie, bool) {
	data := s.data.Window()
	rec, ok := s.record(&data, offset)
	if !ok || !rec.isCIE {
		return cie{}, false
	}
	r := &rec.body
	version := r.byte()
	ahead := r.data[r.pos:min(len(r.data), r.pos+maxAugmentation)]
	augmentation, _, ok := bytes.Cut(ahead, []byte{0})
	if !ok || version != 1 && version != 3 && version != 4 {
		return cie{}, false
	}
	r.take(uint64(len(augmentation)) + 1)
	if version == 4 {
		if addressSize, segmentSize := r.byte(), r.byte(); addressSize != r.wordSize || segmentSize != 0 {
			return cie{}, false
		}
	}
	c := cie{arch: s.arch, codeAlign: r.uleb(), dataAlign: r.sleb()}
	var returnColumn uint64
	if version == 1 {
		returnColumn = uint64(r.byte())
	} else {
		returnColumn = r.uleb()
	}
	c.returnColumn = uint8(returnColumn)
	ok = c.augment(augmentation, r)
	c.program = r.rest()
	return c, ok && !r.bad && returnColumn < uint64(s.arch.Registers)
}

// augment reads the data that the augmentation string announces.
func (c *cie) augment(letters []byte, r *reader) bool {
	var data reader
	if letters, c.augmented = bytes.CutPrefix(letters, []byte("z")); c.augmented {
		data = r.part(r.uleb())
	}
	for i, letter := range letters {
		switch letter {
		case 'R':
			c.addresses = encoding(data.byte())
		case 'P': // the personality routine, of use only to exceptions
			if enc := encoding(data.byte()); enc != encOmit {
				data.pointer(enc&^encIndirect, bases{})
			}
		case 'L':
			data.byte()
		case 'S':
			c.signal = true
		case 'B', 'G': // arm64's signing key and tagged stacks
		default: // its data can be skipped only along with all that follows
			return c.augmented && !data.bad && !bytes.ContainsAny(letters[i:], "RS")
		}
	}
	return !data.bad
}

type fde struct {
	start, size uint64
	program     reader
}

// fde reads the body of a record that refers to c.
func (c *cie) fde(r reader) (fde, bool) {
	f := fde{start: r.pointer(c.addresses, bases{}), size: r.number(c.addresses)}
	if c.augmented {
		r.block()
	}
	f.program = r.rest()
	return f, !r.bad
}

// find returns the records that describe vaddr.
func (s *section) find(vaddr uint64) (cie, fde, bool) {
	data := s.data.Window()
	for offset := range s.index.candidates(vaddr) {
		rec, ok := s.record(&data, offset)
		if !ok || !rec.isFDE {
			continue
		}
		c, ok := s.cie(rec.cieOffset)
		if !ok {
			continue
		}
		if f, ok := c.fde(rec.body); ok && vaddr >= f.start && vaddr-f.start < f.size {
			return c, f, true
		}
	}
	return cie{}, fde{}, false
}
