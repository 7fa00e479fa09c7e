// Package lines turns code addresses into source lines and inlined frames, using DWARF 2 to 5.
//
// Debug files can be far larger than the memory we may use, and a compressed section can only be read
// from its start. So nothing is loaded or indexed. A lookup takes a batch of addresses and sweeps forward
// through the sections, keeping only what concerns those addresses:
//
//  1. scopes.go finds the compilation units that cover them, and the functions and inlined calls around each;
//  2. declarations.go follows DW_AT_abstract_origin and DW_AT_specification to the entries that have the names;
//  3. split.go does both again in the .dwo or .dwp files of -gsplit-dwarf;
//  4. lineprogram.go runs the line programs of the same units;
//  5. strings.go reads the strings that the earlier steps requested, in file order.
//
// The file is untrusted: budget.go bounds the time and memory that it can cost.
package lines

import (
	"cmp"
	"context"
	"debug/elf"
	"slices"
	"strings"
	"unsafe"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// Frame is a function and the line that it is executing or calling from.
// Fields that DWARF does not record are empty. Only the outermost, non-inlined function can lack a name.
type Frame struct {
	Function, File string
	Line           int32
	StartLine      int32 // where the function is declared
	// Shared is set on the only frame of code that several functions share. Function is then "a|b".
	Shared bool
	// NoInlines is set on the outermost frame if the unit's .dwo file could not be used.
	NoInlines *SplitError
}

// Options are optional inputs that make a lookup more complete or faster. The zero value works.
type Options struct {
	// Alt is the dwz file that AltLink names; any other file is ignored. Without it, an inlined
	// call whose name is in that file is left out, and counts as a line of its caller.
	Alt *elf.File
	// Symbol finds the function at an address. Its Shared code gets one frame, with no line. It also names the inlined
	// lambdas and other local C++ functions that exist out of line too, for which GCC records no linkage name.
	Symbol func(vaddr uint64) (symtab.Symbol, bool)
	// Split finds the files of -gsplit-dwarf. Without it, such code has lines but no inlined calls.
	Split SplitFiles
	// Cache keeps decompressed sections between lookups. With it, Version must identify the file's content.
	Cache   *Cache
	Version string
	// Memory, unless it is 0, is about how much a lookup should take. It scales the windows on compressed sections, MaxBatch,
	// and the size from which a file is refused.
	Memory int
}

// MaxBatch is how many addresses one lookup should have. Each lookup is a pass over the file.
func (o Options) MaxBatch() int { return scaled(o.Memory, 10_000) }

// Has reports whether f holds DWARF that Lookup can use.
func Has(f *elf.File) bool {
	return f.Type != elf.ET_REL && f.Data == elf.ELFDATA2LSB &&
		findSection(f, "info") != nil && findSection(f, "line") != nil
}

// Lookup returns the frames of each address, innermost inlined call first and physical function last,
// or nil where DWARF has nothing. The cost is mostly per call, not per address, so batch them.
func (o Options) Lookup(ctx context.Context, f *elf.File, vaddrs []uint64) (_ [][]Frame, err error) {
	defer catch(&err)
	s := o.search(ctx, f, vaddrs)
	frames := make([][]Frame, len(vaddrs))
	for i, vaddr := range vaddrs {
		if p := s.queries.within(vaddr, vaddr+1); len(p) > 0 {
			frames[i] = s.frames(p[0])
		}
	}
	return frames, nil
}

// Stamps returns what the build recorded about the source files in the frames of vaddrs,
// keyed by Frame.File. A file about which it recorded nothing is absent.
func (o Options) Stamps(ctx context.Context, f *elf.File, vaddrs []uint64) (_ map[string]Stamp, err error) {
	defer catch(&err)
	s := o.search(ctx, f, vaddrs)
	stamps := map[string]Stamp{}
	for _, file := range s.sources {
		if file.stamp != (Stamp{}) {
			stamps[s.path(file)] = file.stamp
		}
	}
	return stamps, nil
}

// search is the state of one lookup.
type search struct {
	*budget
	main    *debugFile
	symbol  func(uint64) (symtab.Symbol, bool)
	code    []*elf.Section
	queries queries
	tables  []*lineTable
	sources []*sourceFile

	skeletons    []*lineTable // the units whose entries are in .dwo or .dwp files
	linkedByGold bool
}

// query is one address to look up, and the results so far.
type query struct {
	vaddr  uint64
	scope  *scope // the innermost function or inlined call that covers it
	hasRow bool
	file   uint64 // an index into the line table's files
	line   int32
	table  *lineTable // of the unit that covers it

	sharers []*declaration // see folded.go
}

// queries are sorted by address.
type queries []*query

func (ps queries) within(low, high uint64) queries {
	from := ps.before(low)
	if from == len(ps) || ps[from].vaddr >= high {
		return nil
	}
	return ps[from:ps.before(high)]
}

// before counts the queries below vaddr.
func (ps queries) before(vaddr uint64) int {
	n, _ := slices.BinarySearchFunc(ps, vaddr, func(p *query, vaddr uint64) int { return cmp.Compare(p.vaddr, vaddr) })
	return n
}

func (o Options) search(ctx context.Context, f *elf.File, vaddrs []uint64) *search {
	s := &search{budget: newBudget(ctx, len(vaddrs), o.Memory), symbol: o.Symbol}
	s.checkContext()
	if !Has(f) {
		return s
	}
	for _, section := range f.Sections {
		// No unit covers the PLT, and searching for one would read every unit.
		if section.Flags&elf.SHF_EXECINSTR != 0 && !strings.HasPrefix(section.Name, ".plt") && section.Name != ".iplt" {
			s.code = append(s.code, section)
		}
	}
	for _, vaddr := range slices.Compact(slices.Sorted(slices.Values(vaddrs))) {
		if s.isCode(vaddr) {
			s.queries = append(s.queries, &query{vaddr: vaddr})
		}
	}
	s.main = newDebugFile(sectionSource{f, o.Cache, o.Version}, "", s.budget)
	files := []*debugFile{s.main}
	if link, ok := AltLink(f); ok && o.Alt != nil && link.Matches(o.Alt) {
		s.main.alt = newDebugFile(sectionSource{o.Alt, o.Cache, o.Version + altSuffix}, "", s.budget)
		files = append(files, s.main.alt)
	}
	s.linkedByGold = symtab.LinkedByGold(f)
	s.findScopes()
	for _, file := range files {
		file.readDeclarations()
	}
	if len(s.skeletons) > 0 && o.Split != nil {
		s.main.readStrings()
		s.readSplitUnits(o.Split)
	}
	s.readTables()
	for _, file := range files {
		file.readStrings()
	}
	return s
}

// isCode tells real addresses from the 0, 1 or -1 that linkers give to the functions they discard.
// A large discarded function reaches from 0 into real code, so test only the start of a range.
func (s *search) isCode(vaddr uint64) bool {
	s.chargeWork(len(s.code))
	return slices.ContainsFunc(s.code, func(c *elf.Section) bool { return vaddr-c.Addr < c.Size })
}

func (s *search) frames(p *query) []Frame {
	if name, ok := s.sharedName(p); ok {
		return []Frame{{Function: name, Shared: true}}
	}
	if p.scope == nil && !p.hasRow {
		return nil
	}
	var at Frame
	if p.hasRow {
		at = Frame{File: s.path(p.table.files[p.file]), Line: p.line}
	}
	if p.scope == nil {
		at.NoInlines = p.table.splitErr
		return []Frame{at}
	}
	s.chargeMemory((p.scope.depth + 1) * int(unsafe.Sizeof(at)))
	frames := make([]Frame, 0, p.scope.depth+1)
	for sc := p.scope; sc != nil; sc = sc.caller {
		at.Function, at.StartLine = s.functionName(sc), sc.function.startLine()
		if at.Function != "" || sc.caller == nil {
			frames = append(frames, at)
		}
		at = Frame{File: s.path(p.table.files[sc.callFile]), Line: sc.callLine}
	}
	frames[len(frames)-1].NoInlines = p.table.splitErr
	return frames
}
