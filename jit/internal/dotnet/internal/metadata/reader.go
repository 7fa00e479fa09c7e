package metadata

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
)

// reader reads little-endian values. The first failure is kept in err, and later values are zero.
type reader struct {
	from io.ReaderAt
	err  error
}

func (r *reader) number(at int64, size int) uint64 {
	var raw [8]byte
	if r.err == nil {
		_, r.err = r.from.ReadAt(raw[:size], at)
	}
	if r.err != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(raw[:])
}

func (r *reader) u16(at int64) int64 { return int64(r.number(at, 2)) }
func (r *reader) u32(at int64) int64 { return int64(r.number(at, 4)) }

// bytes reads a size that the caller has bounded.
func (r *reader) bytes(at, size int64) []byte {
	if size < 0 {
		r.err = cmp.Or(r.err, errDamaged)
	}
	if r.err != nil || size == 0 {
		return nil
	}
	raw := make([]byte, size)
	if _, r.err = r.from.ReadAt(raw, at); r.err != nil {
		return nil
	}
	return raw
}

// text reads a string that ends in a zero byte.
func (r *reader) text(at, limit int64) string {
	var text []byte
	for r.err == nil {
		// Aligned pieces do not reach into a page that the string does not.
		const piece = 64
		buffer := make([]byte, piece-(at+int64(len(text)))%piece)
		n, err := r.from.ReadAt(buffer, at+int64(len(text)))
		part, _, ended := bytes.Cut(buffer[:n], []byte{0})
		if text = append(text, part...); int64(len(text)) >= limit {
			r.err = errDamaged
		} else if ended {
			return string(text)
		} else {
			r.err = err
		}
	}
	return ""
}

// numbers reads the compressed integers of a blob (II.23.2). After a failure they are zero.
type numbers struct {
	rest   []byte
	failed bool
}

// next also returns how many bits the encoding had room for.
func (n *numbers) next() (value uint32, bits int) {
	size := 0
	switch b := n.rest; {
	case len(b) >= 1 && b[0] < 0x80:
		value, bits, size = uint32(b[0]), 7, 1
	case len(b) >= 2 && b[0] < 0xc0:
		value, bits, size = uint32(binary.BigEndian.Uint16(b)), 14, 2
	case len(b) >= 4 && b[0] < 0xe0:
		value, bits, size = binary.BigEndian.Uint32(b), 29, 4
	default:
		n.rest, n.failed = nil, true
	}
	n.rest = n.rest[size:]
	return value & (1<<bits - 1), bits
}

func (n *numbers) unsigned() uint32 {
	value, _ := n.next()
	return value
}

// signed reads a number whose sign is its lowest bit.
func (n *numbers) signed() int32 {
	value, bits := n.next()
	return int32(value>>1) - int32(value&1<<bits>>1)
}
