package debugfile

import (
	"debug/elf"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	// maxComparedBytes bounds the symbol tables and the code that are compared. Larger programs that differ at all
	// hardly ever have sections of the same sizes.
	maxComparedBytes = 64 << 10
	maxCompared      = 256 // sections, and functions
)

// Target is what a debug file must match, copied out of a binary. Any part may be missing.
type Target struct {
	BuildID string
	link    string // this and crc are .gnu_debuglink
	crc     uint32

	sections  []section
	functions []function
	code      uint32 // a checksum of the start of .text
}

type section struct {
	name          string
	address, size uint64
}

type function struct {
	name    string
	address uint64
}

// TargetOf describes a binary.
func TargetOf(f *elf.File) Target {
	t := Target{BuildID: symtab.BuildID(f), code: codeChecksum(f)}
	t.link, t.crc = debugLink(f)
	for _, s := range f.Sections {
		// patchelf moves the interpreter's name and the loader's tables, which are of other types.
		if s.Flags&elf.SHF_ALLOC != 0 && s.Type == elf.SHT_PROGBITS && s.Name != ".interp" && len(t.sections) < maxCompared {
			t.sections = append(t.sections, section{s.Name, s.Addr, s.Size})
		}
	}
	functions := append(smallTable(f, elf.SHT_SYMTAB, f.Symbols), smallTable(f, elf.SHT_DYNSYM, f.DynamicSymbols)...)
	t.functions = slices.Clone(functions[:min(len(functions), maxCompared)])
	return t
}

// IgnoringCode is for code that was patched when it was loaded, as the vdso's is.
func (t Target) IgnoringCode() Target {
	t.code = 0
	return t
}

// Fits reports whether a debug file agrees with the binary in all that both have. A build id alone is only a claim.
func (t Target) Fits(debug *elf.File) bool {
	for _, want := range t.sections {
		named := func(s *elf.Section) bool { return s.Name == want.name }
		same := func(s *elf.Section) bool { return named(s) && s.Addr == want.address && s.Size == want.size }
		if slices.ContainsFunc(debug.Sections, named) && !slices.ContainsFunc(debug.Sections, same) {
			return false
		}
	}
	if code := codeChecksum(debug); code != 0 && t.code != 0 && code != t.code {
		return false
	}
	theirs := smallTable(debug, elf.SHT_SYMTAB, debug.Symbols)
	return !slices.ContainsFunc(t.functions, func(want function) bool {
		overlaps := func(f function) bool { return f.name == want.name || f.address == want.address }
		return slices.ContainsFunc(theirs, overlaps) && !slices.Contains(theirs, want)
	})
}

// codeChecksum is 0 for a file with no code, as most debug files are.
func codeChecksum(f *elf.File) uint32 {
	sum := crc32.NewIEEE()
	if text := f.Section(".text"); text != nil && text.Type == elf.SHT_PROGBITS {
		if _, err := io.Copy(sum, io.LimitReader(text.Open(), maxComparedBytes)); err != nil {
			return 0
		}
	}
	return sum.Sum32()
}

// smallTable returns the functions of a symbol table, or none if it is large or damaged.
func smallTable(f *elf.File, kind elf.SectionType, read func() ([]elf.Symbol, error)) (functions []function) {
	const maxNameBytes = 256
	table := f.SectionByType(kind)
	if table == nil || table.Size == 0 || table.Size > maxComparedBytes || int(table.Link) >= len(f.Sections) {
		return nil
	}
	isLarge := func(s *elf.Section) bool { return s.Size > maxComparedBytes }
	isLargeVersions := func(s *elf.Section) bool {
		return s.Type >= elf.SHT_GNU_VERDEF && s.Type <= elf.SHT_GNU_VERSYM && isLarge(s)
	}
	if isLarge(f.Sections[table.Link]) || slices.ContainsFunc(f.Sections, isLargeVersions) {
		return nil
	}
	symbols, _ := read()
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Section != elf.SHN_UNDEF && s.Size > 0 && len(s.Name) <= maxNameBytes {
			name, _, _ := strings.Cut(s.Name, "@") // only .symtab has the version there
			functions = append(functions, function{name, s.Value})
		}
	}
	return functions
}
