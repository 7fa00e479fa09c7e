package lines

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

type memoryFile []byte

func (f *memoryFile) WriteAt(b []byte, offset int64) (int, error) {
	*f = append(*f, make([]byte, max(0, int(offset)+len(b)-len(*f)))...)
	return copy((*f)[offset:], b), nil
}

// lookupIn looks up the first addresses of a file that is made of the given sections.
func lookupIn(t *testing.T, sections map[string][]byte) ([][]Frame, error) {
	var file memoryFile
	w := &elfWriter{t: t, file: &file}
	for name, data := range sections {
		w.section(".debug_"+name, func(w io.Writer) { _, _ = w.Write(data) })
	}
	w.finish(1 << 20)
	f, err := elf.NewFile(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	var vaddrs []uint64
	for i := range uint64(32) {
		vaddrs = append(vaddrs, codeStart+i*8)
	}
	return Options{Symbol: func(uint64) (symtab.Symbol, bool) { return symtab.Symbol{Name: "symbol"}, true }}.Lookup(t.Context(), f, vaddrs)
}

func TestHostileFilesAreRefused(t *testing.T) {
	abbrevs := generatedAbbrevs()
	abbrevs = put(abbrevs[:len(abbrevs)-1],
		7, dwarf.TagSubprogram, 0, dwarf.AttrRanges, formSecOffset, 0, 0,
		8, dwarf.TagSubprogram, 0, dwarf.AttrAbstractOrigin, formRef4, dwarf.AttrLowpc, formAddr, dwarf.AttrHighpc, formData1, 0, 0,
		9, dwarf.TagSubprogram, 0, dwarf.AttrName, 0x7f, 0, 0, 0)
	unit := func(entries []byte) []byte {
		b := put(nil, uint16(4), uint32(0), 8, 1, uint64(codeStart), uint64(256), uint32(0), "/src\x00", entries, 0)
		return put(nil, uint32(len(b)), b)
	}
	refersTo := func(offset int) []byte { return unit(put(nil, 8, uint32(offset), uint64(codeStart), 8)) }
	sections := func(info []byte) map[string][]byte {
		return map[string][]byte{
			"info": info, "abbrev": abbrevs, "line": generated{1, 8, false}.lineTable(0),
			"ranges": append(bytes.Repeat([]byte{1}, 64<<10), make([]byte, 16)...),
			"str":    bytes.Repeat([]byte{'a'}, 2*maxString),
		}
	}
	for complaint, info := range map[string][]byte{
		"ends within":            unit(nil)[:20],
		"version 9":              put(nil, uint32(2), uint16(9)),
		"undefined abbreviation": unit([]byte{99}),
		"unknown form":           unit([]byte{9}),
		"nested over":            unit(bytes.Repeat([]byte{5}, 2000)),
		"outside .debug_info":    refersTo(1 << 30),
		"a string of over":       unit(put(nil, 3, uint32(0), uint64(codeStart), 8)),
		"would have to be read":  unit(bytes.Repeat(put(nil, 7, uint32(0)), 100000)),
		"MB of memory":           bytes.Repeat(put(nil, uint32(7), uint16(4), uint32(0), 8), 1<<20),
	} {
		if _, err := lookupIn(t, sections(info)); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("want %q, got %v", complaint, err)
		}
	}
	frames, err := lookupIn(t, sections(refersTo(unitHeadSize)))
	if err != nil || !slices.Equal(frames[0], []Frame{{File: "/src/unit000000.c", Line: 1}}) {
		t.Errorf("a function that is its own origin: %v, %v", frames, err)
	}
}

var fuzzedSections = []string{"info", "abbrev", "line", "str", "line_str", "str_offsets", "addr", "ranges", "rnglists", "aranges"}

// seeds returns the fuzzedSections of some real libraries, with their code at codeStart.
func seeds(t testing.TB) (all [][][]byte) {
	for _, compiler := range []string{"gcc -gdwarf-4", "gcc -gdwarf-5 -flto", "clang -gdwarf-5"} {
		f := open(t, build(t, compiler+" -O2 -shared -nostdlib -ffunction-sections -Wl,-Ttext=0x10000 digest.c"))
		sections := make([][]byte, len(fuzzedSections))
		for i, name := range fuzzedSections {
			if s := findSection(f, name); s != nil {
				var err error
				if sections[i], err = s.Data(); err != nil {
					t.Fatal(err)
				}
			}
		}
		all = append(all, sections)
	}
	return all
}

// checkSections looks for panics and broken promises, and reports whether any frame was found.
func checkSections(t *testing.T, data ...[]byte) (found bool) {
	sections := map[string][]byte{}
	for i, name := range fuzzedSections {
		sections[name] = data[i]
	}
	frames, _ := lookupIn(t, sections)
	for _, stack := range frames {
		found = found || stack != nil
		if i := slices.IndexFunc(stack, func(f Frame) bool { return f.Function == "" }); i >= 0 && i < len(stack)-1 {
			t.Fatalf("an inlined frame has no name: %v", stack)
		}
	}
	return found
}

func TestSeededDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	for _, seed := range seeds(t) {
		if !checkSections(t, seed...) {
			t.Fatal("the undamaged file has no frames")
		}
		for range 1500 {
			damaged := slices.Clone(seed)
			if i := random.IntN(len(seed)); len(seed[i]) > 0 {
				damaged[i] = slices.Clone(seed[i])
				damaged[i][random.IntN(len(seed[i]))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
				checkSections(t, damaged...)
			}
		}
	}
}

func FuzzLookup(f *testing.F) {
	for _, s := range seeds(f) {
		f.Add(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9])
	}
	f.Fuzz(func(t *testing.T, info, abbrev, line, str, lineStr, strOffsets, addr, ranges, rnglists, aranges []byte) {
		checkSections(t, info, abbrev, line, str, lineStr, strOffsets, addr, ranges, rnglists, aranges)
	})
}
