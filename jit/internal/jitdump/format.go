package jitdump

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/proffs/proffs/jit/internal/codemap"
)

// The format is that of tools/perf/Documentation/jitdump-specification.txt in Linux.
const (
	magic         = 0x4a695444
	headerSize    = 40
	prefixSize    = 16 // kind, size and timestamp, at the start of each record
	flagArchClock = 1  // timestamps are by the CPU's own clock

	maxRecord = 256 << 20 // with its code, which is skipped
	maxDetail = 4 << 20   // a larger debug or unwinding record is skipped
)

var order = binary.NativeEndian

type header struct {
	size      int64
	pid       int
	archClock bool
}

func parseHeader(b *[headerSize]byte) (header, error) {
	h := header{size: int64(order.Uint32(b[8:])), pid: int(order.Uint32(b[20:])), archClock: order.Uint64(b[32:])&flagArchClock != 0}
	switch version := order.Uint32(b[4:]); {
	case order.Uint32(b[:]) == bits.ReverseBytes32(magic):
		return header{}, errors.New("it was written with the other byte order")
	case order.Uint32(b[:]) != magic || h.size < headerSize || h.size > maxDetail:
		return header{}, errors.New("it does not begin with a jitdump header")
	case version != 1 && version != 2: // the specification is titled version 2, and says to write 1
		return header{}, fmt.Errorf("its format has version %d, and only 1 and 2 are known", version)
	}
	return h, nil
}

type kind uint32

const (
	kindLoad kind = iota
	kindMove
	kindDebugInfo
	kindClose
	kindUnwindingInfo
)

// record is a load, a move or a close, or a record to skip, or the body of one of the others.
type record struct {
	kind       kind
	timestamp  uint64
	start, end uint64 // of a load, and a move's destination
	from       uint64 // a move's old address
	symbol     string
	body       []byte // of debug or unwinding information
}

// errCorrupt is for a record that cannot be what its writer meant.
var errCorrupt = errors.New("corrupt record")

// reader yields the whole records in the first size bytes of a file.
type reader struct {
	file         io.ReaderAt
	offset, size int64
	window       []byte // bytes read ahead
	windowStart  int64
}

// peek returns n bytes at the offset. They are good until the next call.
func (r *reader) peek(n int64) ([]byte, error) {
	if r.offset+n > r.windowStart+int64(len(r.window)) {
		const readAhead = 64 << 10
		length := int(min(max(n, readAhead), r.size-r.offset))
		r.window, r.windowStart = slices.Grow(r.window[:0], length)[:length], r.offset
		if _, err := r.file.ReadAt(r.window, r.offset); err != nil {
			return nil, err
		}
	}
	return r.window[r.offset-r.windowStart:][:n], nil
}

// next returns io.EOF if no whole record is left. After any error the offset is still that of the record.
func (r *reader) next() (record, error) {
	if r.size-r.offset < prefixSize {
		return record{}, io.EOF
	}
	prefix, err := r.peek(prefixSize)
	if err != nil {
		return record{}, err
	}
	rec, size := record{kind: kind(order.Uint32(prefix)), timestamp: order.Uint64(prefix[8:])}, int64(order.Uint32(prefix[4:]))
	const maxKind = 255 // kinds added in future are skipped, but noise must not pass for one
	if size < prefixSize || size > maxRecord || rec.kind > maxKind {
		return record{}, errCorrupt
	}
	if size > r.size-r.offset {
		return record{}, io.EOF
	}
	wanted := min(size, prefixSize+loadFields+codemap.MaxSymbol)
	isDetail := (rec.kind == kindDebugInfo || rec.kind == kindUnwindingInfo) && size <= maxDetail
	if isDetail {
		wanted = size
	}
	b, err := r.peek(wanted)
	if err != nil {
		return record{}, err
	}
	switch body := b[prefixSize:]; {
	case rec.kind == kindLoad:
		err = rec.parseLoad(body)
	case rec.kind == kindMove:
		err = rec.parseMove(body)
	case isDetail:
		rec.body = bytes.Clone(body)
	}
	if err == nil {
		r.offset += size
	}
	return rec, err
}

// loadFields is the size of pid, tid, vma, code_addr, code_size and code_index. The name and the code follow.
const loadFields = 40

func (rec *record) parseLoad(body []byte) error {
	if len(body) <= loadFields {
		return errCorrupt
	}
	name, _, ended := bytes.Cut(body[loadFields:], []byte{0})
	if !ended && len(name) < codemap.MaxSymbol {
		return errCorrupt
	}
	rec.symbol = string(name)
	return rec.place(order.Uint64(body[16:]), order.Uint64(body[24:]))
}

// parseMove reads pid, tid, vma, old_code_addr, new_code_addr, code_size and code_index.
func (rec *record) parseMove(body []byte) error {
	if len(body) < 48 {
		return errCorrupt
	}
	size := order.Uint64(body[32:])
	if rec.from = order.Uint64(body[16:]); rec.from+size < rec.from {
		return errCorrupt
	}
	return rec.place(order.Uint64(body[24:]), size)
}

func (rec *record) place(start, size uint64) error {
	if rec.start, rec.end = start, start+size; rec.end < rec.start {
		return errCorrupt
	}
	return nil
}
