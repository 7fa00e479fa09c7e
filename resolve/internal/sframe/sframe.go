// Package sframe reads the unwind rules of an .sframe section, versions 1 to 3, as binutils' include/sframe.h defines
// them. For each address they locate the canonical frame address (CFA), the return address and the frame pointer, and
// no other register.
//
// A section has a header, a function descriptor entry (FDE) for each function, and then each function's frame row
// entries (FREs). It is untrusted, so Parse checks all of it.
package sframe

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"unsafe"
)

// A Table finds the row in force at an address. It is immutable.
type Table struct {
	data      []byte
	functions []function // by start
}

// function is an FDE, with what its rows need from the header.
type function struct {
	start            uint64
	size             uint32
	rowsAt, rowCount uint32 // in Table.data
	startSize        uint8  // of a row's start address
	blockSize        uint8  // if not 0, the rows repeat for each block of this many bytes, as in a PLT
	fixedRA, fixedFP int8   // offsets from the CFA that rows leave out; 0 if there is none
	flexible, signal bool
}

// header is sframe_header.
type header struct {
	Magic                             uint16
	Version, Flags, ABI               uint8
	FixedFP, FixedRA                  int8
	AuxSize                           uint8
	FDEs, FREs, FRESize, FDEAt, FREAt uint32
}

const (
	magic = 0xdee2

	flagSorted     = 1
	flagPCRelative = 4
)

// ErrUnsupported is wrapped by Parse's error for a section that may be sound, but is of a later version.
var ErrUnsupported = errors.New("proffs reads versions 1 to 3")

var errCutShort = errors.New("it is cut short")

// Parse reads a section that is loaded at vaddr. The table keeps data.
func Parse(data []byte, vaddr uint64, machine elf.Machine) (*Table, error) {
	t := &Table{data: data}
	// GNU ld merges the sections of all objects into one, and sorts it. Other linkers only join them, with padding.
	for rest := data; ; {
		h, size, err := t.addPart(len(data)-len(rest), vaddr, machine)
		if err != nil {
			return nil, err
		}
		if rest = bytes.TrimLeft(rest[size:], "\x00"); len(rest) == 0 || h.Flags&flagSorted != 0 {
			break
		}
	}
	slices.SortFunc(t.functions, func(a, b function) int { return cmp.Compare(a.start, b.start) })
	return t, nil
}

// addPart reads the header at an offset of t.data and its functions, and returns how many bytes they take.
func (t *Table) addPart(at int, vaddr uint64, machine elf.Machine) (h header, size uint64, err error) {
	part := t.data[at:]
	headerSize, err := binary.Decode(part, binary.LittleEndian, &h)
	if err != nil {
		return h, 0, errCutShort
	}
	if err := h.check(machine); err != nil {
		return h, 0, err
	}
	body := uint64(headerSize) + uint64(h.AuxSize)
	fdeSize := [...]uint64{1: 17, 2: 20, 3: 16}[h.Version]
	fdes, rows := body+uint64(h.FDEAt), body+uint64(h.FREAt)
	rowsEnd := rows + uint64(h.FRESize)
	if size = max(fdes+uint64(h.FDEs)*fdeSize, rowsEnd); size > uint64(len(part)) {
		return h, 0, errCutShort
	}
	rowsLeft := h.FRESize / 2 // no row is smaller, so this bounds the work if functions overlap
	for i := range uint64(h.FDEs) {
		fdeAt := fdes + i*fdeSize
		f, ok := h.readFDE(part[fdeAt:], part[rows:rowsEnd])
		if !ok || f.rowCount > rowsLeft || !f.checkRows(part[rows+uint64(f.rowsAt):rowsEnd]) {
			return h, 0, fmt.Errorf("the rules of its function %d are malformed", i)
		}
		rowsLeft -= f.rowCount
		f.rowsAt += uint32(uint64(at) + rows)
		// An assembler always counts from the field, with or without the flag. Older GNU ld changes that when it sorts.
		if f.start += vaddr + uint64(at); h.Flags&flagPCRelative != 0 || h.Flags&flagSorted == 0 {
			f.start += fdeAt
		}
		if f.size > 0 {
			t.functions = append(t.functions, f)
		}
	}
	return h, size, nil
}

func (h header) check(machine elf.Machine) error {
	const abiAArch64, abiAMD64 = 2, 3
	switch {
	case h.Magic != magic || h.Version == 0:
		return errors.New("it has no SFrame header")
	case h.Version > 3:
		return fmt.Errorf("it is of version %d, and %w", h.Version, ErrUnsupported)
	case h.ABI == abiAMD64 && machine == elf.EM_X86_64 && h.FixedRA != 0, h.ABI == abiAArch64 && machine == elf.EM_AARCH64:
		return nil
	}
	return errors.New("it is for another architecture")
}

// readFDE leaves the function's start and its rows as offsets. rows is the FRE sub-section.
func (h header) readFDE(fde, rows []byte) (function, bool) {
	const (
		infoRepeats, infoSignal = 0x10, 0x80
		typeFlexible            = 1
		attributesSize          = 5
	)
	le := binary.LittleEndian
	f := function{fixedRA: h.FixedRA, fixedFP: h.FixedFP}
	var info, fdeType uint8
	if h.Version < 3 {
		f.start, f.size, f.rowsAt, f.rowCount = uint64(int32(le.Uint32(fde))), le.Uint32(fde[4:]), le.Uint32(fde[8:]), le.Uint32(fde[12:])
		info, f.blockSize = fde[16], 16 // version 1 does not record the size of a PLT entry
		if h.Version == 2 {
			f.blockSize = fde[17]
		}
	} else { // the rest of the FDE comes before its rows
		f.start, f.size, f.rowsAt = le.Uint64(fde), le.Uint32(fde[8:]), le.Uint32(fde[12:])
		if uint64(f.rowsAt)+attributesSize > uint64(len(rows)) {
			return f, false
		}
		attributes := rows[f.rowsAt:]
		f.rowCount, info, fdeType, f.blockSize = uint32(le.Uint16(attributes)), attributes[2], attributes[3]&0x1f, attributes[4]
		f.rowsAt += attributesSize
		f.flexible, f.signal = fdeType == typeFlexible, info&infoSignal != 0
	}
	if info&infoRepeats == 0 {
		f.blockSize = 0
	} else if f.blockSize == 0 {
		return f, false
	}
	f.startSize = 1 << (info & 0xf)
	return f, info&0xf <= 2 && fdeType <= typeFlexible && uint64(f.rowsAt) <= uint64(len(rows))
}

// Row returns the rules at an ELF virtual address.
func (t *Table) Row(vaddr uint64) (found Row, ok bool) {
	f := t.find(vaddr)
	if f == nil {
		return Row{}, false
	}
	offset, rows := uint32(vaddr-f.start), t.data[f.rowsAt:]
	if f.blockSize != 0 {
		offset %= uint32(f.blockSize)
	}
	for range f.rowCount {
		start, row, rest, _ := f.readRow(rows) // Parse has checked it
		if start > offset {
			break
		}
		found, ok, rows = row, true, rest
	}
	return found, ok
}

// Bounds returns the function that holds an address.
func (t *Table) Bounds(vaddr uint64) (start, size uint64, ok bool) {
	if f := t.find(vaddr); f != nil {
		return f.start, uint64(f.size), true
	}
	return 0, 0, false
}

func (t *Table) find(vaddr uint64) *function {
	i := sort.Search(len(t.functions), func(i int) bool { return t.functions[i].start > vaddr }) - 1
	if i < 0 || vaddr-t.functions[i].start >= uint64(t.functions[i].size) {
		return nil
	}
	return &t.functions[i]
}

// Bytes returns the memory held.
func (t *Table) Bytes() int { return cap(t.data) + cap(t.functions)*int(unsafe.Sizeof(function{})) }
