package sframe

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
)

// Package cfi compares these rules with .eh_frame's, on the output of each release of binutils.

const vaddr = 0x2000

// section has one function of 32 bytes at 0x1000, with two rows: sp+8, and from byte 4 fp+16 with FP saved at CFA-16.
func section(version uint8) []byte {
	rows := []byte{0, 0x03, 8, 4, 0x04, 16, 0xf0}
	var fde []any
	switch version {
	case 1:
		fde = []any{int32(0x1000 - vaddr), uint32(32), uint32(0), uint32(2), uint8(0)}
	case 2:
		fde = []any{int32(0x1000 - vaddr), uint32(32), uint32(0), uint32(2), uint32(0)}
	default:
		fde, rows = []any{int64(0x1000 - vaddr), uint32(32), uint32(0)}, append([]byte{2, 0, 0, 0, 0}, rows...)
	}
	var fdes []byte
	for _, field := range fde {
		fdes, _ = binary.Append(fdes, binary.LittleEndian, field)
	}
	data, _ := binary.Append(nil, binary.LittleEndian, header{
		Magic: magic, Version: version, Flags: flagSorted, ABI: 3, FixedRA: -8,
		FDEs: 1, FREs: 2, FRESize: uint32(len(rows)), FREAt: uint32(len(fdes)),
	})
	return append(append(data, fdes...), rows...)
}

func TestRows(t *testing.T) {
	entry := Row{CFA: Location{Base: SP, Offset: 8}, RA: savedAt(-8)}
	body := Row{CFA: Location{Base: FP, Offset: 16}, RA: savedAt(-8), FP: savedAt(-16)}
	for version := uint8(1); version <= 3; version++ {
		table, err := Parse(section(version), vaddr, elf.EM_X86_64)
		if err != nil {
			t.Fatal(err)
		}
		for address, want := range map[uint64]Row{0xfff: {}, 0x1000: entry, 0x1003: entry, 0x1004: body, 0x101f: body, 0x1020: {}} {
			if got, ok := table.Row(address); got != want || ok != (want != Row{}) {
				t.Errorf("version %d, %#x: got %+v, want %+v", version, address, got, want)
			}
		}
	}
}

func TestBadSectionsAreRefused(t *testing.T) {
	const fdeAt, rowsAt = 28, 48
	for _, c := range []struct {
		complaint string
		at        int
		with      byte
	}{
		{"no SFrame header", 0, 0}, {"version 4", 2, 4}, {"another architecture", 4, 2}, {"cut short", 11, 0xff},
		{"malformed", fdeAt + 8, 0xff}, {"malformed", fdeAt + 12, 3}, {"malformed", fdeAt + 16, 3}, {"malformed", fdeAt + 16, 0x10},
		{"malformed", rowsAt, 5}, {"malformed", rowsAt + 1, 0x63}, {"malformed", rowsAt + 3, 33},
	} {
		data := section(2)
		data[c.at] = c.with
		_, err := Parse(data, vaddr, elf.EM_X86_64)
		if err == nil || !strings.Contains(err.Error(), c.complaint) || errors.Is(err, ErrUnsupported) != (c.at == 2) {
			t.Errorf("byte %d: want %q, got %v", c.at, c.complaint, err)
		}
	}
	for version := uint8(1); version <= 3; version++ {
		for size := range len(section(version)) {
			if _, err := Parse(section(version)[:size], vaddr, elf.EM_X86_64); err == nil {
				t.Errorf("%d bytes of version %d were accepted", size, version)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for version := uint8(1); version <= 3; version++ {
		unsorted := section(version)
		unsorted[3] = 0
		f.Add(section(version))
		f.Add(bytes.Repeat(unsorted, 2))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse(data, vaddr, elf.EM_X86_64)
		if err != nil {
			return
		}
		for _, fn := range table.functions {
			for _, offset := range []uint32{0, fn.size / 2, fn.size - 1} {
				if row, ok := table.Row(fn.start + uint64(offset)); ok && !row.Outermost && row.CFA.Base < SP {
					t.Fatalf("%+v has no CFA", row)
				}
			}
		}
	})
}
