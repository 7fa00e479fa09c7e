package symtab

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"

	"github.com/therootcompany/xz"
)

// elfSymbols is one ELF symbol table, as raw bytes.
type elfSymbols struct {
	file     *elf.File
	symbols  []byte
	count    int // of symbols; more may follow where the table's end is not recorded
	strings  []byte
	versions []byte // .gnu.version: two bytes for each dynamic symbol
}

// rawSymbol is Elf64_Sym or Elf32_Sym.
type rawSymbol struct {
	value, size uint64
	name        uint32
	section     elf.SectionIndex
	info, other uint8
}

func (s *elfSymbols) symbolSize() int {
	if s.file.Class == elf.ELFCLASS32 {
		return elf.Sym32Size
	}
	return elf.Sym64Size
}

func (s *elfSymbols) symbol(i int) rawSymbol {
	b := s.symbols[i*s.symbolSize():]
	if s.file.Class == elf.ELFCLASS32 {
		return rawSymbol{name: u32(b), value: uint64(u32(b[4:])), size: uint64(u32(b[8:])), info: b[12], other: b[13], section: elf.SectionIndex(u16(b[14:]))}
	}
	return rawSymbol{name: u32(b), info: b[4], other: b[5], section: elf.SectionIndex(u16(b[6:])), value: u64(b[8:]), size: u64(b[16:])}
}

// nameOf returns the name of symbol i, or nil if there is no such symbol.
func (s *elfSymbols) nameOf(i uint32) []byte {
	if s == nil || uint64(i) >= uint64(len(s.symbols)/s.symbolSize()) {
		return nil
	}
	return cString(s.strings, s.symbol(int(i)).name)
}

// hasHiddenVersion reports whether symbol i has a non-default version, which only old programs link to.
func (s *elfSymbols) hasHiddenVersion(i int) bool {
	const hidden = 0x8000
	return 2*i+2 <= len(s.versions) && u16(s.versions[2*i:])&hidden != 0
}

// hasVersion reports whether symbol i has a named version.
func (s *elfSymbols) hasVersion(i int) bool {
	const global = 1 // VER_NDX_GLOBAL
	return 2*i+2 <= len(s.versions) && u16(s.versions[2*i:]) > global
}

// staticCount returns how many symbols come before the globals that the linker made
// local. GNU ld lists those last, after a file symbol with no name.
func (s *elfSymbols) staticCount() int {
	for i := s.count - 1; i >= 0; i-- {
		if elf.ST_TYPE(s.symbol(i).info) == elf.STT_FILE {
			if len(s.nameOf(uint32(i))) == 0 {
				return i
			}
			break
		}
	}
	return s.count
}

// codeSection returns the executable section that holds sym, or nil.
func (s *elfSymbols) codeSection(sym rawSymbol) *elf.Section {
	if sym.section == elf.SHN_UNDEF || int(sym.section) >= len(s.file.Sections) {
		return nil
	}
	section := s.file.Sections[sym.section]
	if section.Flags&elf.SHF_EXECINSTR == 0 || sym.value-section.Addr >= section.Size {
		return nil
	}
	return section
}

// readSymbolSection reads .symtab or .dynsym; it returns nil if there is none.
func readSymbolSection(f *elf.File, kind elf.SectionType) (*elfSymbols, error) {
	section := f.SectionByType(kind)
	if section == nil {
		return nil, nil
	}
	if uint64(section.Link) >= uint64(len(f.Sections)) || f.Sections[section.Link].Type != elf.SHT_STRTAB {
		return nil, fmt.Errorf("section %.40q has no string table", section.Name)
	}
	s := &elfSymbols{file: f}
	var err error
	if s.symbols, err = readSection(section); err != nil {
		return nil, err
	}
	if len(s.symbols)%s.symbolSize() != 0 {
		return nil, fmt.Errorf("section %.40q ends inside a symbol", section.Name)
	}
	s.count = len(s.symbols) / s.symbolSize()
	if s.strings, err = readSection(f.Sections[section.Link]); err != nil {
		return nil, err
	}
	if versions := f.SectionByType(elf.SHT_GNU_VERSYM); versions != nil && kind == elf.SHT_DYNSYM {
		if s.versions, err = readSection(versions); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// readMiniDebugInfo reads the symbols that some distributions leave in a stripped
// file, as an xz-compressed ELF file; it returns nil if there are none.
func readMiniDebugInfo(f *elf.File) (*elfSymbols, error) {
	section := f.Section(".gnu_debugdata")
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	packed, err := readSection(section)
	if err != nil {
		return nil, err
	}
	r, err := xz.NewReader(bytes.NewReader(packed), maxInflated)
	if err != nil {
		return nil, err
	}
	data, err := inflate(r)
	if err != nil {
		return nil, err
	}
	inner, err := Open(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return readSymbolSection(inner, elf.SHT_SYMTAB)
}

// dynamicTags reads PT_DYNAMIC, the only way to the symbols and relocations
// of a file without section headers.
func dynamicTags(f *elf.File) (map[elf.DynTag]uint64, error) {
	const maxSize = 64 << 10
	tags := map[elf.DynTag]uint64{}
	p := segment(f, elf.PT_DYNAMIC)
	if p == nil {
		return tags, nil
	}
	data, err := readAt(p, 0, min(p.Filesz, maxSize))
	for w := wordOf(f.Class); len(data) >= int(2*w) && w.read(data) != uint64(elf.DT_NULL); data = data[2*w:] {
		tags[elf.DynTag(w.read(data))] = w.read(data[w:])
	}
	return tags, err
}

// readDynamicSymbols reads the exported symbols; it returns nil if there are none.
func readDynamicSymbols(f *elf.File) (*elfSymbols, error) {
	if len(f.Sections) > 0 {
		return readSymbolSection(f, elf.SHT_DYNSYM)
	}
	tags, err := dynamicTags(f)
	if err != nil || tags[elf.DT_SYMTAB] == 0 {
		return nil, err
	}
	s := &elfSymbols{file: f}
	if s.strings, err = readLoaded(f, tags[elf.DT_STRTAB], tags[elf.DT_STRSZ]); err != nil {
		return nil, err
	}
	// Imported symbols may lie past those that the hash table counts.
	if s.symbols, err = restOfSegment(f, tags[elf.DT_SYMTAB]); err != nil {
		return nil, err
	}
	count, err := hashedSymbols(f, tags)
	s.count = int(min(count, uint64(len(s.symbols)/s.symbolSize())))
	if vaddr, ok := tags[elf.DT_VERSYM]; ok && err == nil {
		s.versions, err = readLoaded(f, vaddr, 2*uint64(s.count))
	}
	return s, err
}

func restOfSegment(f *elf.File, vaddr uint64) ([]byte, error) {
	const enough = 16 << 20
	r, err := loadedFrom(f, vaddr)
	if err != nil {
		return nil, err
	}
	return readAt(r, 0, min(uint64(r.Size()), enough))
}

// hashedSymbols counts the dynamic symbols up to the last that a hash table holds.
func hashedSymbols(f *elf.File, tags map[elf.DynTag]uint64) (uint64, error) {
	if vaddr, ok := tags[elf.DT_HASH]; ok {
		head, err := readLoaded(f, vaddr, 8) // nbucket, nchain
		if err != nil {
			return 0, err
		}
		return uint64(u32(head[4:])), nil
	}
	vaddr, ok := tags[elf.DT_GNU_HASH]
	if !ok {
		return 0, errors.New("the dynamic symbols have no hash table")
	}
	table, err := restOfSegment(f, vaddr)
	if err != nil {
		return 0, err
	}
	// A header (buckets, first hashed symbol, Bloom words, shift), the Bloom
	// filter, each bucket's first symbol, and a word per symbol: odd ends a chain.
	const header = 16
	size := uint64(len(table))
	if size >= header {
		first := uint64(u32(table[4:]))
		buckets := header + uint64(u32(table[8:]))*uint64(wordOf(f.Class))
		chains := buckets + 4*uint64(u32(table))
		var last uint64
		for at := buckets; at < chains && chains <= size; at += 4 {
			last = max(last, uint64(u32(table[at:])))
		}
		if last < first && chains <= size {
			return first, nil
		}
		for ; last >= first && chains+4*(last-first)+4 <= size; last++ {
			if table[chains+4*(last-first)]&1 != 0 {
				return last + 1, nil
			}
		}
	}
	return 0, fmt.Errorf("the GNU hash table: %w", io.ErrUnexpectedEOF)
}
