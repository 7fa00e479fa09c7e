package symtab

import (
	"debug/elf"
	"math"
	"sort"
)

// A frameIndex says where functions begin and end whether or not they have
// symbols, from the sorted table of FDEs in .eh_frame_hdr. It reads on first use.
type frameIndex struct {
	file    *elf.File
	loaded  bool
	base    uint64 // the address of .eh_frame_hdr
	entries []byte // pairs of offsets from base: a function and its FDE
}

const frameEntrySize = 8

func (x *frameIndex) load() {
	// Version 1, then the encodings that all linkers use: pcrel|sdata4 for the
	// pointer to .eh_frame, udata4 for the count, datarel|sdata4 for the table.
	const usual, header = "\x01\x1b\x03\x3b", 12
	x.loaded = true
	p := segment(x.file, elf.PT_GNU_EH_FRAME)
	if p == nil {
		return
	}
	data, err := readAt(p, 0, p.Filesz)
	if err != nil || len(data) < header || string(data[:4]) != usual {
		return
	}
	size := min(uint64(u32(data[8:]))*frameEntrySize, uint64(len(data)-header))
	x.base, x.entries = p.Vaddr, data[header:][:size]
}

// from returns the entries of the functions that start at vaddr or later.
func (x *frameIndex) from(vaddr uint64) []byte {
	if !x.loaded {
		x.load()
	}
	n := len(x.entries) / frameEntrySize
	i := sort.Search(n, func(i int) bool { return addRel32(x.base, x.entries[i*frameEntrySize:]) >= vaddr })
	return x.entries[i*frameEntrySize : n*frameEntrySize]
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
