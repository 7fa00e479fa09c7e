package lines

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// generated is a DWARF 4 debug file of any size, whose right answers are known.
// As after LTO, each function inlines one that is declared in another unit, earlier or later.
type generated struct {
	units, functions int // functions per unit
	compressed       bool
}

const (
	codeStart    = 0x10000
	functionSize = 32 // the second half is inlined
	members      = 40 // of a struct beside each function: types are most of real DWARF
	nameSize     = 64

	unitHeadSize     = 11 + 1 + 8 + 8 + 4 + len("/src\x00")
	functionInfoSize = (1 + 4) + (1 + 4 + 8 + 1) + (1 + 4 + 8 + 1 + 1 + 4) + 1 + (1 + members*(1+4+4+1) + 1)
)

func (g generated) count() int { return g.units * g.functions }

func (g generated) inlinedInto(function int) int { return (function*7919 + g.count()/2) % g.count() }

func generatedName(kind string, function int) string {
	return fmt.Sprintf("%s_%0*d", kind, nameSize-len(kind)-2, function)
}

// probes returns n addresses in inlined code, spread over the file, and their frames.
func (g generated) probes(n int) (vaddrs []uint64, frames [][]Frame) {
	for i := range n {
		function := (i+1)*g.count()/n - 1
		file := fmt.Sprintf("/src/unit%06d.c", function/g.functions)
		vaddrs = append(vaddrs, uint64(codeStart+function*functionSize+functionSize/2))
		frames = append(frames, []Frame{
			{Function: generatedName("inner", g.inlinedInto(function)), File: file, Line: int32(function%g.functions + 1)},
			{Function: generatedName("outer", function), File: file, Line: int32(function)},
		})
	}
	return vaddrs, frames
}

// put appends little-endian values; an int is one byte.
func put(b []byte, values ...any) []byte {
	for _, v := range values {
		switch v := v.(type) {
		case int:
			b = append(b, byte(v))
		case dwarf.Tag:
			b = append(b, byte(v))
		case dwarf.Attr:
			b = append(b, byte(v))
		case string:
			b = append(b, v...)
		default:
			b, _ = binary.Append(b, binary.LittleEndian, v)
		}
	}
	return b
}

func generatedAbbrevs() []byte {
	return put(nil,
		1, dwarf.TagCompileUnit, 1, dwarf.AttrLowpc, formAddr, dwarf.AttrHighpc, formData8,
		dwarf.AttrStmtList, formSecOffset, dwarf.AttrCompDir, formString, 0, 0,
		2, dwarf.TagSubprogram, 0, dwarf.AttrName, formStrp, 0, 0,
		3, dwarf.TagSubprogram, 1, dwarf.AttrName, formStrp, dwarf.AttrLowpc, formAddr, dwarf.AttrHighpc, formData1, 0, 0,
		4, dwarf.TagInlinedSubroutine, 0, dwarf.AttrAbstractOrigin, formRefAddr, dwarf.AttrLowpc, formAddr,
		dwarf.AttrHighpc, formData1, dwarf.AttrCallFile, formData1, dwarf.AttrCallLine, formData4, 0, 0,
		5, dwarf.TagStructType, 1, 0, 0,
		6, dwarf.TagMember, 0, dwarf.AttrName, formStrp, dwarf.AttrType, formRef4, dwarf.AttrDataMemberLoc, formUdata, 0, 0,
		0)
}

func (g generated) lineTable(unit int) []byte {
	header := put(nil, 1, 1, 1, 0, 4, 4, 0, 1, 1, 0, fmt.Sprintf("unit%06d.c\x00", unit), 0, 0, 0, 0)
	b := put(nil, uint16(4), uint32(len(header)), header)
	b = put(b, opExtended, 9, opSetAddress, uint64(codeStart+unit*g.functions*functionSize), opCopy)
	b = append(b, bytes.Repeat([]byte{4 + 4*functionSize + 1}, g.functions)...) // the next function, the next line
	b = put(b, opExtended, 1, opEndSequence)
	return put(nil, uint32(len(b)), b)
}

func (g generated) writeInfo(w io.Writer) {
	unitSize, tableSize := unitHeadSize+g.functions*functionInfoSize+1, len(g.lineTable(0))
	random := rand.New(rand.NewPCG(1, 2))
	var b []byte
	for function := range g.count() {
		unit, low := function/g.functions, uint64(codeStart+function*functionSize)
		if b = b[:0]; function%g.functions == 0 {
			b = put(b, uint32(unitSize-4), uint16(4), uint32(0), 8,
				1, low, uint64(g.functions*functionSize), uint32(unit*tableSize), "/src\x00")
		}
		inlined := g.inlinedInto(function)
		origin := inlined/g.functions*unitSize + unitHeadSize + inlined%g.functions*functionInfoSize
		b = put(b, 2, uint32(2*function*nameSize),
			3, uint32((2*function+1)*nameSize), low, functionSize,
			4, uint32(origin), low+functionSize/2, functionSize/2, 1, uint32(function), 0, 5)
		for member := range members {
			// Random enough to compress about as real DWARF does.
			b = append(binary.LittleEndian.AppendUint64(append(b, 6), random.Uint64()&0x3f_0000_0fff), byte(member))
		}
		if b = append(b, 0); (function+1)%g.functions == 0 {
			b = append(b, 0)
		}
		_, _ = w.Write(b)
	}
}

func (g generated) write(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "generated.debug")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	w := &elfWriter{t: t, file: file, compressed: g.compressed}
	w.section(".debug_info", g.writeInfo)
	w.section(".debug_abbrev", func(w io.Writer) { _, _ = w.Write(generatedAbbrevs()) })
	w.section(".debug_line", func(w io.Writer) {
		for unit := range g.units {
			_, _ = w.Write(g.lineTable(unit))
		}
	})
	w.section(".debug_str", func(w io.Writer) {
		for function := range g.count() {
			_, _ = io.WriteString(w, generatedName("inner", function)+"\x00"+generatedName("outer", function)+"\x00")
		}
	})
	w.finish(uint64(g.count() * functionSize))
	return path
}

// elfWriter makes an ELF file of debug sections, for code at codeStart.
type elfWriter struct {
	t          testing.TB
	file       io.WriterAt
	compressed bool
	end        int64
	names      string
	sections   []elf.Section64
}

type countingWriter struct {
	io.Writer
	n uint64
}

func (w *countingWriter) Write(b []byte) (int, error) {
	w.n += uint64(len(b))
	return w.Writer.Write(b)
}

func (w *elfWriter) at(offset int64, values ...any) {
	if _, err := w.file.WriteAt(put(nil, values...), offset); err != nil {
		w.t.Fatal(err)
	}
}

func (w *elfWriter) section(name string, fill func(io.Writer)) {
	const elfHeaderSize, compressionHeaderSize = 64, 24
	start := max(w.end, elfHeaderSize)
	header := elf.Section64{Name: uint32(len(w.names)), Type: uint32(elf.SHT_PROGBITS), Off: uint64(start)}
	buffered := bufio.NewWriterSize(io.NewOffsetWriter(w.file, start), 64<<10)
	stored := &countingWriter{Writer: buffered}
	content := &countingWriter{Writer: stored}
	if w.compressed {
		_, _ = stored.Write(make([]byte, compressionHeaderSize))
		z, _ := zlib.NewWriterLevel(stored, zlib.BestSpeed)
		content.Writer = z
		fill(content)
		z.Close()
	} else {
		fill(content)
	}
	if err := buffered.Flush(); err != nil { // the first error of any write
		w.t.Fatal(err)
	}
	if w.compressed {
		header.Flags = uint64(elf.SHF_COMPRESSED)
		w.at(start, elf.Chdr64{Type: uint32(elf.COMPRESS_ZLIB), Size: content.n})
	}
	header.Size = stored.n
	w.end, w.names, w.sections = start+int64(stored.n), w.names+name+"\x00", append(w.sections, header)
}

func (w *elfWriter) finish(codeSize uint64) {
	unnamed := uint32(len(w.names) - 1)
	sections := append([]elf.Section64{
		{Name: unnamed},
		{Name: unnamed, Type: uint32(elf.SHT_STRTAB), Off: uint64(w.end), Size: uint64(len(w.names))},
		{Name: unnamed, Type: uint32(elf.SHT_NOBITS), Flags: uint64(elf.SHF_EXECINSTR), Addr: codeStart, Size: codeSize},
	}, w.sections...)
	w.at(w.end, w.names, sections)
	w.at(0, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_DYN), Version: 1, Shoff: uint64(w.end) + uint64(len(w.names)),
		Shentsize: 64, Shnum: uint16(len(sections)), Shstrndx: 1,
	})
}
