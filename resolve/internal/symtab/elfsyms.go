package symtab

import (
	"bufio"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/therootcompany/xz"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// elfSymbols is one ELF symbol table. Its symbols stay in the file, and are read a batch at a time.
type elfSymbols struct {
	file     *elf.File
	symbols  io.ReaderAt
	count    int // of symbols that may be defined
	readable int // more than count where the table's end is not recorded
	strings  *spill.Array[byte]
	versions spill.Window[byte] // .gnu.version: two bytes for each dynamic symbol

	batch []byte
	first int   // the symbol that batch starts with
	err   error // of a read, whose symbols are then undefined
}

func (s *elfSymbols) len() int {
	if s == nil {
		return 0
	}
	return s.count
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
	const batchSymbols = 2048
	size, first := s.symbolSize(), i-i%batchSymbols
	if s.batch == nil || first != s.first {
		length := min(batchSymbols, s.readable-first) * size
		s.batch, s.first = slices.Grow(s.batch[:0], length)[:length], first
		if n, err := s.symbols.ReadAt(s.batch, int64(first*size)); n < length {
			clear(s.batch)
			s.err = err
		}
	}
	b := s.batch[(i-first)*size:]
	if s.file.Class == elf.ELFCLASS32 {
		return rawSymbol{name: u32(b), value: uint64(u32(b[4:])), size: uint64(u32(b[8:])), info: b[12], other: b[13], section: elf.SectionIndex(u16(b[14:]))}
	}
	return rawSymbol{name: u32(b), info: b[4], other: b[5], section: elf.SectionIndex(u16(b[6:])), value: u64(b[8:]), size: u64(b[16:])}
}

// version tells whether symbol i has a named version, and whether that is not the default one, so that only old programs link to it.
func (s *elfSymbols) version(i int) (found flags) {
	const global, hidden = 1, 0x8000 // VER_NDX_GLOBAL
	if version := s.versions.From(2*i, 2); len(version) >= 2 && u16(version) > global {
		if found = versioned; u16(version)&hidden != 0 {
			found |= hiddenVersion
		}
	}
	return found
}

// staticCount returns how many symbols come before the globals that the linker made
// local. GNU ld lists those last, after a file symbol with no name.
func (s *elfSymbols) staticCount() int {
	for i := s.count - 1; i >= 0; i-- {
		if sym := s.symbol(i); elf.ST_TYPE(sym.info) == elf.STT_FILE {
			if int(sym.name) >= s.strings.Len() || s.strings.At(int(sym.name)) == 0 {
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
func readSymbolSection(set *spill.Set, f *elf.File, kind elf.SectionType) (*elfSymbols, error) {
	section := f.SectionByType(kind)
	if section == nil {
		return nil, nil
	}
	if uint64(section.Link) >= uint64(len(f.Sections)) || f.Sections[section.Link].Type != elf.SHT_STRTAB {
		return nil, fmt.Errorf("section %.40q has no string table", section.Name)
	}
	symbols, size, err := openSection(set.Scratch(), section)
	if err != nil {
		return nil, err
	}
	s := &elfSymbols{file: f, symbols: symbols}
	if int(size)%s.symbolSize() != 0 {
		return nil, fmt.Errorf("section %.40q ends inside a symbol", section.Name)
	}
	s.count = int(size) / s.symbolSize()
	s.readable = s.count
	if s.strings, err = copySection(set, f.Sections[section.Link]); err != nil {
		return nil, err
	}
	if section := f.SectionByType(elf.SHT_GNU_VERSYM); section != nil && kind == elf.SHT_DYNSYM {
		versions, err := copySection(set.Scratch(), section)
		if err != nil {
			return nil, err
		}
		s.versions = versions.Window()
	}
	return s, nil
}

// readMiniDebugInfo reads the symbols that some distributions leave in a stripped
// file, as an xz-compressed ELF file; it returns nil if there are none.
func readMiniDebugInfo(set *spill.Set, f *elf.File) (*elfSymbols, error) {
	section := f.Section(".gnu_debugdata")
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	r, err := xz.NewReader(bufio.NewReader(section.Open()), maxInflated)
	if err != nil {
		return nil, err
	}
	data, err := inflate(set.Scratch(), r)
	if err != nil {
		return nil, err
	}
	inner, err := Open(spill.Reader{Array: data})
	if err != nil {
		return nil, err
	}
	return readSymbolSection(set, inner, elf.SHT_SYMTAB)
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
func readDynamicSymbols(set *spill.Set, f *elf.File) (*elfSymbols, error) {
	if len(f.Sections) > 0 {
		return readSymbolSection(set, f, elf.SHT_DYNSYM)
	}
	tags, err := dynamicTags(f)
	if err != nil || tags[elf.DT_SYMTAB] == 0 {
		return nil, err
	}
	s := &elfSymbols{file: f}
	if s.strings, err = copyLoaded(set, f, tags[elf.DT_STRTAB], tags[elf.DT_STRSZ]); err != nil {
		return nil, err
	}
	// Imported symbols may lie past those that the hash table counts.
	symbols, err := restOfSegment(f, tags[elf.DT_SYMTAB])
	if err != nil {
		return nil, err
	}
	s.symbols, s.readable = symbols, int(symbols.Size())/s.symbolSize()
	count, err := hashedSymbols(set.Scratch(), f, tags)
	s.count = int(min(count, uint64(s.readable)))
	if vaddr, ok := tags[elf.DT_VERSYM]; ok && err == nil {
		var versions *spill.Array[byte]
		versions, err = copyLoaded(set.Scratch(), f, vaddr, 2*uint64(s.count))
		s.versions = versions.Window()
	}
	return s, err
}

func copyLoaded(set *spill.Set, f *elf.File, vaddr, size uint64) (*spill.Array[byte], error) {
	r, err := loadedFrom(f, vaddr)
	if err != nil {
		return nil, err
	}
	return copyAt(set, r, size)
}

func restOfSegment(f *elf.File, vaddr uint64) (*io.SectionReader, error) {
	const enough = 16 << 20
	r, err := loadedFrom(f, vaddr)
	if err != nil {
		return nil, err
	}
	r = io.NewSectionReader(r, 0, int64(min(uint64(r.Size()), enough)))
	return r, checkSize(r, 0, uint64(r.Size()))
}

// hashedSymbols counts the dynamic symbols up to the last that a hash table holds.
func hashedSymbols(set *spill.Set, f *elf.File, tags map[elf.DynTag]uint64) (uint64, error) {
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
	rest, err := restOfSegment(f, vaddr)
	if err != nil {
		return 0, err
	}
	table, err := copyAt(set, rest, uint64(rest.Size()))
	if err != nil {
		return 0, err
	}
	window := table.Window()
	word := func(offset uint64) uint64 { return uint64(u32(window.From(int(offset), 4))) }
	// A header (buckets, first hashed symbol, Bloom words, shift), the Bloom
	// filter, each bucket's first symbol, and a word per symbol: odd ends a chain.
	const header = 16
	size := uint64(table.Len())
	if size >= header {
		first := word(4)
		buckets := header + word(8)*uint64(wordOf(f.Class))
		chains := buckets + 4*word(0)
		var last uint64
		for at := buckets; at < chains && chains <= size; at += 4 {
			last = max(last, word(at))
		}
		if last < first && chains <= size {
			return first, nil
		}
		for ; last >= first && chains+4*(last-first)+4 <= size; last++ {
			if word(chains+4*(last-first))&1 != 0 {
				return last + 1, nil
			}
		}
	}
	return 0, fmt.Errorf("the GNU hash table: %w", io.ErrUnexpectedEOF)
}
