// Package ilmap decodes the map from a method's machine code to its IL, which the JIT and the ReadyToRun compiler both
// write. It trusts nothing in it.
package ilmap

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

const maxMapBytes = 1 << 17

var errDamaged = errors.New("a method's map to its IL makes no sense")

// Entry says that the code from an offset on, up to the next entry, was compiled from the IL at an offset.
type Entry struct {
	Code uint32
	IL   int32 // negative for a prologue, an epilogue, and code that the compiler has added
}

// Format is a way to encode a map.
type Format uint8

// The formats.
const (
	Unknown Format = iota
	Nibbles        // of .NET 8 and 9
	Packed         // of .NET 10
)

// input reads little-endian values. The first failure is kept in err, and later values are zero.
type input struct {
	from io.ReaderAt
	err  error
}

func (in *input) number(at, size int64) int64 {
	var raw [4]byte
	copy(raw[:], in.bytes(at, size))
	return int64(binary.LittleEndian.Uint32(raw[:]))
}

func (in *input) bytes(at, size int64) []byte {
	if in.err != nil {
		return nil
	}
	raw := make([]byte, size)
	if _, in.err = in.from.ReadAt(raw, at); in.err != nil {
		return nil
	}
	return raw
}

// Compiled reads the debug information that the JIT has left for a method. It starts with a byte of flags, each for a
// record that comes before the map.
func Compiled(info io.ReaderAt, format Format) ([]Entry, error) {
	const hasPatchpoints, hasInlinees = 1, 2
	in := input{from: info}
	flags, at := in.number(0, 1), int64(1)
	if flags&^(hasPatchpoints|hasInlinees) != 0 {
		return nil, errDamaged
	}
	if flags&hasPatchpoints != 0 {
		localCount, fixedBytes := int64(8), int64(32)
		if format == Packed {
			localCount, fixedBytes = 16, 40
		}
		at += fixedBytes + 4*in.number(at+localCount, 4)
	}
	if flags&hasInlinees != 0 {
		at += 4 + in.number(at, 4)
	}
	return in.entries(at, format)
}

// entries reads the sizes of the map and of the variables' places, and then the map.
func (in *input) entries(at int64, format Format) ([]Entry, error) {
	header := nibbles{next: func() (byte, bool) { at++; return byte(in.number(at-1, 1)), in.err == nil }}
	size := header.number()
	// A profiler that rewrites IL makes the size 2^32-1, and has two maps follow.
	if header.number(); header.failed || size > maxMapBytes || format == Unknown {
		return nil, cmp.Or(in.err, errDamaged)
	}
	if size == 0 {
		return nil, nil
	}
	raw := in.bytes(at, int64(size))
	if in.err != nil {
		return nil, in.err
	}
	return decode(raw, format)
}

func decode(raw []byte, format Format) ([]Entry, error) {
	const ilBias, callInNibbles, callInPacked = 3, 0x10, 1
	n := nibbles{next: func() (b byte, ok bool) {
		if ok = len(raw) > 0; ok {
			b, raw = raw[0], raw[1:]
		}
		return b, ok
	}}
	count := n.number()
	entry := func() (distance, il uint32, isCall bool) {
		return n.number(), n.number(), n.number()&callInNibbles != 0
	}
	if format == Packed {
		distanceBits, ilBits := n.number(), n.number()
		if distanceBits >= 32 || ilBits >= 32 {
			return nil, errDamaged
		}
		var held uint64
		var heldBits uint32
		field := func(bits uint32) uint32 {
			for ; heldBits < bits; heldBits += 8 {
				b, ok := n.next()
				held, n.failed = held|uint64(b)<<heldBits, n.failed || !ok
			}
			value := held & (1<<bits - 1)
			held, heldBits = held>>bits, heldBits-bits
			return uint32(value)
		}
		entry = func() (uint32, uint32, bool) {
			isCall := field(2)&callInPacked != 0
			return field(distanceBits + 1), field(ilBits + 1), isCall
		}
	}
	var entries []Entry
	var offset uint64
	for range count {
		distance, il, isCall := entry()
		if offset += uint64(distance); n.failed || offset > math.MaxUint32 || il > math.MaxInt32 {
			return nil, errDamaged
		}
		if !isCall { // that is for a debugger to find a call's result, and starts no code
			entries = append(entries, Entry{uint32(offset), int32(il) - ilBias})
		}
	}
	if n.failed || len(raw) > 0 {
		return nil, errDamaged
	}
	return entries, nil
}

// nibbles reads numbers that have three bits in each half of a byte, the highest first. The fourth says that more follow.
type nibbles struct {
	next    func() (byte, bool)
	high    byte
	hasHigh bool
	failed  bool
}

func (n *nibbles) number() (value uint32) {
	const maxNibbles = 11
	for range maxNibbles {
		nibble := n.high
		if n.hasHigh = !n.hasHigh; n.hasHigh {
			b, ok := n.next()
			nibble, n.high, n.failed = b&15, b>>4, n.failed || !ok
		}
		if value = value<<3 | uint32(nibble&7); nibble < 8 {
			return value
		}
	}
	n.failed = true
	return 0
}
