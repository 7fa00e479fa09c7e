package cfi

import "encoding/binary"

// A reader decodes little-endian DWARF. A read that fails sets bad, and so do
// all after it: check bad before using what was read.
type reader struct {
	data     []byte
	pos      int
	vaddr    uint64 // of data[0]
	wordSize uint8  // of an address
	bad      bool
}

func (r *reader) more() bool { return r.pos < len(r.data) }

func (r *reader) fail() { r.bad, r.pos = true, len(r.data) }

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.data)-r.pos) {
		r.fail()
		return nil
	}
	r.pos += int(n)
	return r.data[r.pos-int(n) : r.pos]
}

// part takes the next n bytes as a reader of their own.
func (r *reader) part(n uint64) reader {
	vaddr := r.vaddr + uint64(r.pos)
	data := r.take(n)
	return reader{data: data, vaddr: vaddr, wordSize: r.wordSize, bad: r.bad}
}

func (r *reader) rest() reader { return r.part(uint64(len(r.data) - r.pos)) }

func (r *reader) byte() byte {
	if !r.more() {
		r.fail()
		return 0
	}
	r.pos++
	return r.data[r.pos-1]
}

// unsigned reads an integer of 1, 2, 4 or 8 bytes.
func (r *reader) unsigned(size uint64) uint64 {
	switch b := r.take(size); len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 8:
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (r *reader) signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(r.unsigned(size)<<unused) >> unused
}

// leb reads a LEB128 number and says how many bits it had.
func (r *reader) leb() (value uint64, bits uint) {
	for bits < 64 {
		b := r.byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
	r.fail()
	return 0, bits
}

func (r *reader) uleb() uint64 {
	value, _ := r.leb()
	return value
}

func (r *reader) sleb() int64 {
	value, bits := r.leb()
	unused := 64 - min(bits, 64)
	return int64(value<<unused) >> unused
}

func (r *reader) block() []byte { return r.take(r.uleb()) }

// An encoding is a DW_EH_PE byte: a format, and what the value is relative to.
type encoding byte

const (
	encWord    encoding = 0x00
	encULEB    encoding = 0x01
	encUint16  encoding = 0x02
	encUint32  encoding = 0x03
	encUint64  encoding = 0x04
	encSigned  encoding = 0x08
	encSLEB    encoding = 0x09
	encInt16   encoding = 0x0a
	encInt32   encoding = 0x0b
	encInt64   encoding = 0x0c
	formatMask encoding = 0x0f

	encAbsolute encoding = 0x00
	encPCRel    encoding = 0x10
	encTextRel  encoding = 0x20
	encDataRel  encoding = 0x30
	encFuncRel  encoding = 0x40
	encAligned  encoding = 0x50

	encIndirect encoding = 0x80
	encOmit     encoding = 0xff
)

// number reads a value in enc's format, relative to nothing.
func (r *reader) number(enc encoding) uint64 {
	switch enc & formatMask {
	case encWord:
		return r.unsigned(uint64(r.wordSize))
	case encSigned:
		return uint64(r.signed(uint64(r.wordSize)))
	case encUint64, encInt64:
		return r.unsigned(8)
	case encULEB:
		return r.uleb()
	case encUint16:
		return r.unsigned(2)
	case encUint32:
		return r.unsigned(4)
	case encSLEB:
		return uint64(r.sleb())
	case encInt16:
		return uint64(r.signed(2))
	case encInt32:
		return uint64(r.signed(4))
	}
	r.fail()
	return 0
}

// bases are what pointers can be relative to. On 64-bit Linux the text base is
// zero, and so is the data base outside .eh_frame_hdr.
type bases struct{ data, function uint64 }

// pointer reads an address. An indirect one fails: its target is not in the file.
func (r *reader) pointer(enc encoding, from bases) uint64 {
	here := r.vaddr + uint64(r.pos)
	switch enc &^ formatMask {
	case encAbsolute, encTextRel:
		return r.number(enc)
	case encPCRel:
		return here + r.number(enc)
	case encDataRel:
		return from.data + r.number(enc)
	case encFuncRel:
		return from.function + r.number(enc)
	case encAligned:
		r.take(-here % uint64(r.wordSize))
		return r.number(encWord)
	}
	r.fail()
	return 0
}
