package gotab

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"testing"
)

const (
	tinyBase = 0x1000
	tinyText = 0x40_0000
)

// tinyProgram is module data and a line table with one function, main.f, of 32
// bytes. In its second half main.g is inlined, called from the first. A real
// program is too large for a fuzzer to hit the bytes that matter.
func tinyProgram(callParentPC uint32) []byte {
	u32 := func(pctab ...uint32) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, pctab)
		return data
	}
	parts := [][]byte{
		[]byte("main.f\x00main.g[go.shape.[]int]\x00"),
		u32(0),
		[]byte("f.go\x00"),
		{0, 2, 32, 0, 16, 16, 6, 16, 0, 0, 16, 2, 16, 0}, // at 1: zero; at 4: lines 7 and 10; at 9: inline indexes
		u32(0, 12, 64, 0, 0, 0, 0, 1, 1, 4, 3, 0, 0, 4<<24, 0, 0, 9, noOffset, noOffset, noOffset, 0),
	}
	var module [moduleWords]uint64
	header := [headerBytes / wordSize]uint64{0x0801_0000_fffffff1, 1}
	module[moduleHeader], module[moduleText], module[moduleMaxPC] = tinyBase+moduleWords*wordSize, tinyText, tinyText+64
	offset := uint64(headerBytes)
	for i, part := range parts {
		size := uint64(len(part))
		header[headerNamesOffset+i] = offset
		copy(module[moduleFuncnametab+3*i:], []uint64{module[moduleHeader] + offset, size, size})
		offset += size
	}
	module[40] = module[moduleHeader] + offset
	data, _ := binary.Append(nil, binary.LittleEndian, slices.Concat(module[:], header[:]))
	return slices.Concat(data, slices.Concat(parts...), u32(0, 7, callParentPC, 0))
}

func loadTiny(data []byte) (*Table, error) {
	size := uint64(len(data))
	return load(image{File: &elf.File{
		FileHeader: elf.FileHeader{Class: elf.ELFCLASS64, Data: elf.ELFDATA2LSB},
		Sections:   []*elf.Section{{SectionHeader: elf.SectionHeader{Name: ".go.module", Addr: tinyBase, Size: size}}},
		Progs: []*elf.Prog{{
			ProgHeader: elf.ProgHeader{Type: elf.PT_LOAD, Vaddr: tinyBase, Filesz: size},
			ReaderAt:   io.NewSectionReader(bytes.NewReader(data), 0, int64(size)),
		}},
	}})
}

func TestInlineTree(t *testing.T) {
	fn, _ := must(loadTiny(tinyProgram(3)))(t).Lookup(tinyText + 20)
	if want := []Frame{{Function: "main.g[...]", File: "f.go", Line: 10}, {Function: "main.f", File: "f.go", Line: 7}}; !slices.Equal(inTraceback(fn.Frames), want) {
		t.Errorf("got %v, want %v", fn.Frames, want)
	}
	if fn, ok := must(loadTiny(tinyProgram(20)))(t).Lookup(tinyText + 20); ok {
		t.Errorf("a call that is its own site gives %d frames", len(fn.Frames))
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(tinyProgram(3))
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := loadTiny(data)
		if err != nil {
			return
		}
		for offset := uint64(0); offset < 80; offset += 5 {
			pc := table.text + offset
			if fn, ok := table.Lookup(pc); ok && (pc-fn.Start >= fn.Size || len(fn.Frames) == 0) {
				t.Fatalf("%#x gives %+v", pc, fn)
			}
		}
	})
}
