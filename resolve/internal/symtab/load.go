package symtab

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// An entry is a symbol of code. Those of one start and size are one function, and follow each other in the table.
type entry struct {
	start uint64
	size  uint32
	name  uint32 // offset in its table's strings
	// enclosing is 1 more than the position of the last entry of the innermost function that this one starts in, or 0.
	enclosing uint32
	earlier   uint16 // entries of the same function
	info      uint8  // st_info
	flags     flags
}

// flags has in its low bits the index of an entry's table in Table.strings.
type flags uint8

const (
	tableBits flags = 3
	// unsized marks a symbol of size 0. Until it is in the table, its size field holds the bytes left in its section.
	unsized       flags = 1 << 2
	hiddenVersion flags = 1 << 3 // from .gnu.version; in .symtab the name tells, as name@VERSION
	versioned     flags = 1 << 4 // from .gnu.version
	static        flags = 1 << 5 // local in the source, not merely hidden by the linker
	inPLT         flags = 1 << 6
)

// maxEntries bounds the entries of one function, and with them the work of naming it.
const maxEntries = 1024

func (e entry) is(f flags) bool         { return e.flags&f != 0 }
func (e entry) end() uint64             { return e.start + uint64(e.size) }
func (e entry) holds(vaddr uint64) bool { return vaddr-e.start < uint64(e.size) }
func startOf(e *entry) uint64           { return e.start }

// lentTo returns an entry that gives e's name to other code.
func (e entry) lentTo(start uint64, size uint32) entry {
	return entry{start: start, size: size, name: e.name, info: e.info, flags: e.flags}
}

type loader struct {
	*Table
	set        *spill.Set
	file       *elf.File
	candidates *spill.Sorter[entry]
	hasLocals  bool // some table has local symbols of code, so the file is not stripped
}

// Load reads the symbols of f and of its separate debug file, which may be nil, into arrays of a set.
// A corrupt f is an error. A corrupt debug file or MiniDebugInfo only costs the
// names in it: see [Table.Skipped]. Neither file is used after Load returns.
func Load(set *spill.Set, f, debug *elf.File) (*Table, error) {
	if f.Data != elf.ELFDATA2LSB {
		return nil, errors.New("not a little-endian ELF file")
	}
	dynamic, err := readDynamicSymbols(set, f)
	if err != nil {
		return nil, fmt.Errorf("reading dynamic symbols: %w", err)
	}
	own, err := readSymbolSection(set, f, elf.SHT_SYMTAB)
	if err != nil {
		return nil, fmt.Errorf("reading symbols: %w", err)
	}
	t := &Table{isGo: f.Section(".go.buildinfo") != nil, mayFoldGlobals: mayFoldGlobals(f) || mayFoldGlobals(debug), known: map[int]name{}}
	l := &loader{Table: t, set: set, file: f, candidates: spill.NewSorter(set, dynamic.len()+own.len(), inTableOrder)}
	if err := errors.Join(l.add(dynamic), l.add(own)); err != nil {
		return nil, fmt.Errorf("reading symbols: %w", err)
	}
	t.skipped = l.addDebugSymbols(debug)
	t.stripped = !l.hasLocals
	l.indexFunctions()
	l.candidates = nil

	stubs := spill.NewSorter(set, 0, inTableOrder)
	if err := l.addStubs(stubs, dynamic); err != nil {
		return nil, fmt.Errorf("reading the PLT: %w", err)
	}
	if isVDSO(dynamic) {
		l.addJumpTargets(stubs)
	}
	index := spill.NewIndexBuilder(set, stubs.Len(), startOf)
	for stub := range stubs.Sorted() {
		index.Append(stub)
	}
	t.stubs = index.Finish()
	if err := set.Err(); err != nil {
		return nil, err
	}
	return t, nil
}

// addDebugSymbols adds the debug file's symbols, or failing that MiniDebugInfo's.
func (l *loader) addDebugSymbols(debug *elf.File) (skipped error) {
	if debug != nil {
		s, err := readSymbolSection(l.set, debug, elf.SHT_SYMTAB)
		if err = cmp.Or(err, l.add(s)); err != nil {
			skipped = fmt.Errorf("the debug file is corrupt: %w", err)
		}
	}
	if !l.hasLocals {
		s, err := readMiniDebugInfo(l.set, l.file)
		if err = cmp.Or(err, l.add(s)); err != nil {
			skipped = errors.Join(skipped, fmt.Errorf("the MiniDebugInfo is corrupt: %w", err))
		}
	}
	return skipped
}

// add takes the symbols of s, which may be nil, that lie in code. Data symbols there, such as
// jump tables, are kept to mark where an unsized function ends.
func (l *loader) add(s *elfSymbols) error {
	if s == nil {
		return nil
	}
	table := flags(len(l.strings))
	l.strings = append(l.strings, s.strings)
	statics, names := s.staticCount(), s.strings.Window()
	for i := range s.count {
		sym := s.symbol(i)
		kind := elf.ST_TYPE(sym.info)
		isFunction := kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC
		if sym.section == elf.SHN_UNDEF || sym.size > math.MaxUint32 || sym.name == 0 || int(sym.name) >= s.strings.Len() {
			continue
		}
		if isFunction && s.file.Machine == elf.EM_ARM {
			sym.value &^= 1 // that bit marks Thumb code
		}
		e := entry{start: sym.value, size: uint32(sym.size), name: sym.name, info: sym.info, flags: table | s.version(i)}
		if i < statics && elf.ST_BIND(sym.info) == elf.STB_LOCAL && elf.ST_VISIBILITY(sym.other) == elf.STV_DEFAULT {
			e.flags |= static
		}
		if section := s.codeSection(sym); section != nil {
			remaining := min(section.Size-(sym.value-section.Addr), math.MaxUint32)
			if sym.size > remaining {
				continue
			}
			if sym.size == 0 {
				e.size, e.flags = uint32(remaining), e.flags|unsized
			}
		} else if len(s.file.Sections) > 0 || !isFunction || sym.size == 0 {
			continue
		}
		if e.end() < e.start {
			continue
		}
		if isFunction || kind == elf.STT_OBJECT || kind == elf.STT_NOTYPE && !isMarkerLabel(names.From(int(sym.name), len("__start_"))) {
			l.candidates.Add(e)
			l.hasLocals = l.hasLocals || kind != elf.STT_OBJECT && elf.ST_BIND(sym.info) == elf.STB_LOCAL
		}
	}
	return s.err
}

// isMarkerLabel recognises labels that name no function: Arm's $x and $d,
// .L labels, annobin's notes, and the linker's __start_ and __stop_ symbols.
func isMarkerLabel(name []byte) bool {
	return name[0] == 0 || name[0] == '$' || name[0] == '.' || bytes.HasPrefix(name, []byte("__start_")) || bytes.HasPrefix(name, []byte("__stop_"))
}

// indexFunctions sorts the candidates, and infers a size for unsized symbols where that is safe. It reads no name.
func (l *loader) indexFunctions() {
	index := functionIndex{entries: spill.NewIndexBuilder(l.set, l.candidates.Len(), startOf)}
	starts := frameIndex{file: l.file}
	var covered uint64 // where the sized symbols so far end
	var same []entry
	finish := func(nextStart uint64) {
		function := same[0]
		if function.is(unsized) {
			// In a stripped file, other functions may lie before the next symbol.
			if !l.hasLocals || function.start < covered || function.start == nextStart {
				return
			}
			function.size = uint32(min(function.end(), starts.endOfFunctionAt(function.start), nextStart) - function.start)
		}
		covered = max(covered, function.end())
		if function.size > 0 && slices.ContainsFunc(same, func(e entry) bool { return elf.ST_TYPE(e.info) != elf.STT_OBJECT }) {
			index.add(same, function.size)
		}
	}
	for e := range l.candidates.Sorted() {
		if len(same) > 0 && inTableOrder(e, same[0]) != 0 {
			finish(e.start)
			same = same[:0]
		}
		if len(same) < maxEntries {
			same = append(same, e)
		}
	}
	if len(same) > 0 {
		finish(math.MaxUint64)
	}
	l.functions = index.entries.Finish()
}

// functionIndex takes functions in order, and links each to the one that it starts in.
type functionIndex struct {
	entries *spill.IndexBuilder[entry]
	open    []entry // the functions that may hold the next, outermost first; each has the link to itself
}

func (x *functionIndex) add(same []entry, size uint32) {
	start := same[0].start
	for len(x.open) > 0 && !x.open[len(x.open)-1].holds(start) {
		x.open = x.open[:len(x.open)-1]
	}
	for i, e := range same {
		if e.size, e.earlier = size, uint16(i); len(x.open) > 0 {
			e.enclosing = x.open[len(x.open)-1].enclosing
		}
		x.entries.Append(e)
	}
	if len(x.open) == maxNesting {
		x.open = x.open[1:]
	}
	x.open = append(x.open, entry{start: start, size: size, enclosing: uint32(x.entries.Len())})
}

// inTableOrder sorts by start, then longest first, with unsized symbols last.
func inTableOrder(a, b entry) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(falseFirst(a.is(unsized), b.is(unsized)), cmp.Compare(b.size, a.size))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
