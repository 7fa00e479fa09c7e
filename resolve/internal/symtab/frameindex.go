package symtab

import (
	"bufio"
	"debug/elf"
	"io"
	"math"
)

// A frameIndex says where functions begin and end whether or not they have symbols, from the sorted table of FDEs in
// .eh_frame_hdr. It reads that once through, so it must be asked in order of address.
type frameIndex struct {
	file    *elf.File
	base    uint64        // the address of .eh_frame_hdr
	entries *bufio.Reader // pairs of offsets from base: a function and its FDE; nil until first use
}

const frameEntrySize = 8

func (x *frameIndex) open() io.Reader {
	// Version 1, then the encodings that all linkers use: pcrel|sdata4 for the
	// pointer to .eh_frame, udata4 for the count, datarel|sdata4 for the table.
	const usual, header = "\x01\x1b\x03\x3b", 12
	if p := segment(x.file, elf.PT_GNU_EH_FRAME); p != nil {
		if head, err := readAt(p, 0, header); err == nil && string(head[:4]) == usual {
			x.base = p.Vaddr
			return io.NewSectionReader(p, header, min(int64(u32(head[8:]))*frameEntrySize, maxRead))
		}
	}
	return io.MultiReader()
}

// from returns the entry of the first function that starts at vaddr or later, or nil.
func (x *frameIndex) from(vaddr uint64) []byte {
	if x.entries == nil {
		x.entries = bufio.NewReaderSize(x.open(), 32<<10)
	}
	for {
		entry, err := x.entries.Peek(frameEntrySize)
		if err != nil {
			return nil
		}
		if addRel32(x.base, entry) >= vaddr {
			return entry
		}
		_, _ = x.entries.Discard(frameEntrySize) // Peek has shown that they are there
	}
}

// sizeOfFunctionAt returns the range of the FDE that starts exactly at vaddr.
func (x *frameIndex) sizeOfFunctionAt(vaddr uint64) (uint32, bool) {
	entry := x.from(vaddr)
	if len(entry) == 0 || addRel32(x.base, entry) != vaddr {
		return 0, false
	}
	// Length, CIE pointer, start, range. If start decodes to vaddr, then start and
	// range have the usual encoding, and the CIE need not be read.
	at := addRel32(x.base, entry[4:])
	fde, err := readLoaded(x.file, at, 16)
	if err != nil || addRel32(at+8, fde[8:]) != vaddr {
		return 0, false
	}
	return u32(fde[12:]), true
}

// endOfFunctionAt returns an address that a function starting at vaddr cannot
// pass: its FDE's end, or else the next FDE's start.
func (x *frameIndex) endOfFunctionAt(vaddr uint64) uint64 {
	if size, ok := x.sizeOfFunctionAt(vaddr); ok {
		return max(vaddr, vaddr+uint64(size))
	}
	if next := x.from(vaddr + 1); len(next) > 0 {
		return max(vaddr, addRel32(x.base, next))
	}
	return math.MaxUint64
}
