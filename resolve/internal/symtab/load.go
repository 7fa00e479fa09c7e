package symtab

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A candidate is a symbol that may become a function of the table.
type candidate struct {
	start uint64
	size  uint32
	name  uint32 // offset in its table's strings
	table uint8  // index in loader.tables
	info  uint8  // st_info
	// unsized marks a symbol of size 0. Its size field holds the bytes left in its section.
	unsized       bool
	hiddenVersion bool // from .gnu.version; in .symtab the name tells, as name@VERSION
	versioned     bool // from .gnu.version
	static        bool // local in the source, not merely hidden by the linker
}

func (c candidate) end() uint64 { return c.start + uint64(c.size) }

type span struct {
	start uint64
	size  uint32
}

type loader struct {
	file       *elf.File
	isGo       bool
	tables     []*elfSymbols
	candidates []candidate
	hasLocals  bool // some table has local symbols of code, so the file is not stripped

	mayFoldGlobals bool
	shared         map[span][]byte // see sharedNames
	sharedBytes    int
}

// Load reads the symbols of f and of its separate debug file, which may be nil.
// A corrupt f is an error. A corrupt debug file or MiniDebugInfo only costs the
// names in it: see [Table.Skipped]. Neither file is used after Load returns.
func Load(f, debug *elf.File) (*Table, error) {
	if f.Data != elf.ELFDATA2LSB {
		return nil, errors.New("not a little-endian ELF file")
	}
	dynamic, err := readDynamicSymbols(f)
	if err != nil {
		return nil, fmt.Errorf("reading dynamic symbols: %w", err)
	}
	own, err := readSymbolSection(f, elf.SHT_SYMTAB)
	if err != nil {
		return nil, fmt.Errorf("reading symbols: %w", err)
	}
	l := &loader{file: f, isGo: f.Section(".go.buildinfo") != nil, shared: map[span][]byte{}}
	l.mayFoldGlobals = mayFoldGlobals(f) || mayFoldGlobals(debug)
	l.add(dynamic)
	l.add(own)
	t := &Table{demangledNames: map[*extent]demangledName{}}
	t.skipped = l.addDebugSymbols(debug)
	t.stripped = !l.hasLocals

	functions := l.functions()
	if isVDSO(dynamic) {
		functions = withJumpTargets(f, functions)
	}
	stubs, err := l.stubs(dynamic, functions)
	if err != nil {
		return nil, fmt.Errorf("reading the PLT: %w", err)
	}
	if err := l.pack(t, functions, stubs); err != nil {
		return nil, err
	}
	return t, nil
}

// addDebugSymbols adds the debug file's symbols, or failing that MiniDebugInfo's.
func (l *loader) addDebugSymbols(debug *elf.File) (skipped error) {
	if debug != nil {
		s, err := readSymbolSection(debug, elf.SHT_SYMTAB)
		if err != nil {
			skipped = fmt.Errorf("the debug file is corrupt: %w", err)
		}
		l.add(s)
	}
	if !l.hasLocals {
		s, err := readMiniDebugInfo(l.file)
		if err != nil {
			skipped = errors.Join(skipped, fmt.Errorf("the MiniDebugInfo is corrupt: %w", err))
		}
		l.add(s)
	}
	return skipped
}

// add takes the symbols of s that lie in code. Data symbols there, such as
// jump tables, are kept to mark where an unsized function ends.
func (l *loader) add(s *elfSymbols) {
	if s == nil {
		return
	}
	l.candidates = slices.Grow(l.candidates, s.count)
	statics := s.staticCount()
	for i := range s.count {
		sym := s.symbol(i)
		kind := elf.ST_TYPE(sym.info)
		isFunction := kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC
		if sym.section == elf.SHN_UNDEF || sym.size > math.MaxUint32 || uint64(sym.name) >= uint64(len(s.strings)) {
			continue
		}
		if isFunction && s.file.Machine == elf.EM_ARM {
			sym.value &^= 1 // that bit marks Thumb code
		}
		c := candidate{start: sym.value, size: uint32(sym.size), name: sym.name, table: uint8(len(l.tables)), info: sym.info, hiddenVersion: s.hasHiddenVersion(i), versioned: s.hasVersion(i)}
		c.static = i < statics && elf.ST_BIND(sym.info) == elf.STB_LOCAL && elf.ST_VISIBILITY(sym.other) == elf.STV_DEFAULT
		if section := s.codeSection(sym); section != nil {
			remaining := min(section.Size-(sym.value-section.Addr), math.MaxUint32)
			if sym.size > remaining {
				continue
			}
			if sym.size == 0 {
				c.size, c.unsized = uint32(remaining), true
			}
		} else if len(s.file.Sections) > 0 || !isFunction || sym.size == 0 {
			continue
		}
		if c.end() < c.start || s.strings[sym.name] == 0 {
			continue
		}
		if isFunction || kind == elf.STT_OBJECT || kind == elf.STT_NOTYPE && !isMarkerLabel(s.strings[sym.name:]) {
			l.candidates = append(l.candidates, c)
			l.hasLocals = l.hasLocals || kind != elf.STT_OBJECT && elf.ST_BIND(sym.info) == elf.STB_LOCAL
		}
	}
	l.tables = append(l.tables, s)
}

// isMarkerLabel recognises labels that name no function: Arm's $x and $d,
// .L labels, annobin's notes, and the linker's __start_ and __stop_ symbols.
func isMarkerLabel(name []byte) bool {
	return name[0] == '$' || name[0] == '.' || bytes.HasPrefix(name, []byte("__start_")) || bytes.HasPrefix(name, []byte("__stop_"))
}

// functions sorts the candidates, keeps one name of each set of aliases, and
// infers a size for unsized symbols where that is safe.
func (l *loader) functions() []candidate {
	all := l.candidates
	slices.SortFunc(all, inTableOrder)
	starts := frameIndex{file: l.file}
	kept := all[:0]
	var covered uint64 // where the sized symbols so far end
	for i := 0; i < len(all); {
		best, first := all[i], i
		for i++; i < len(all) && inTableOrder(all[i], best) == 0; i++ {
			if l.compareAliases(all[i], best) < 0 {
				best = all[i]
			}
		}
		if names := l.sharedNames(all[first:i]); names != nil {
			if l.sharedBytes += len(names); l.sharedBytes <= maxRead {
				l.shared[span{best.start, best.size}] = names
			}
		}
		if best.unsized {
			// In a stripped file, other functions may lie before the next symbol.
			if !l.hasLocals || best.start < covered {
				continue
			}
			end := min(best.end(), starts.endOfFunctionAt(best.start))
			if i < len(all) {
				end = min(end, all[i].start)
			}
			best.size = uint32(end - best.start)
		}
		covered = max(covered, best.end())
		if best.size > 0 && elf.ST_TYPE(best.info) != elf.STT_OBJECT {
			kept = append(kept, best)
		}
	}
	return kept
}

// inTableOrder sorts by start, then longest first, with unsized symbols last.
func inTableOrder(a, b candidate) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(falseFirst(a.unsized, b.unsized), cmp.Compare(b.size, a.size))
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

// namesOf returns a function's linkage name, or those of all the functions that share its code.
func (l *loader) namesOf(c candidate) []byte {
	if names, ok := l.shared[span{c.start, c.size}]; ok {
		return names
	}
	return l.nameOf(c)
}

// pack fills t with copies of exactly what lookups need.
func (l *loader) pack(t *Table, functions []candidate, stubs []stub) error {
	// Linkers merge names with a common suffix, so the copies may outgrow the string tables.
	limit := 1 << 20
	for _, s := range l.tables {
		limit = min(limit+4*len(s.strings), maxRead)
	}
	size := 0
	for _, c := range functions {
		size += len(l.namesOf(c)) + 1
	}
	for _, s := range stubs {
		size += len(s.name) + 1
	}
	if size = max(size, l.sharedBytes); size > limit {
		return fmt.Errorf("symbol names of %d bytes are over the limit of %d", size, limit)
	}
	var names strings.Builder
	names.Grow(size)
	newExtent := func(start uint64, size uint32, name []byte) extent {
		e := extent{start: start, size: size, name: uint32(names.Len())}
		names.Write(name)
		names.WriteByte(0)
		return e
	}
	t.functions = make([]extent, 0, len(functions))
	for _, c := range functions {
		if name := l.namesOf(c); len(name) > 0 {
			t.functions = append(t.functions, newExtent(c.start, c.size, name))
		}
	}
	t.stubs = make([]extent, len(stubs))
	for i, s := range stubs {
		t.stubs[i] = newExtent(s.start, s.size, s.name)
	}
	t.names, t.enclosing = names.String(), enclosingFunctions(t.functions)
	return nil
}

// enclosingFunctions maps each function that starts inside others to the innermost of them.
func enclosingFunctions(functions []extent) map[int]int {
	enclosing := map[int]int{}
	var open []int
	for i, e := range functions {
		for len(open) > 0 && !functions[open[len(open)-1]].holds(e.start) {
			open = open[:len(open)-1]
		}
		if len(open) > 0 {
			enclosing[i] = open[len(open)-1]
		}
		open = append(open, i)
	}
	return enclosing
}
