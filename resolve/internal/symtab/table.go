// Package symtab names the code of an ELF file from its symbols.
//
// [Load] merges .symtab, .dynsym, a separate debug file's symbols, MiniDebugInfo
// and the PLT into one sorted array and one string of names. An address gets a
// name only if it is shown to lie inside that function; the nearest symbol
// before it is not enough. Names stay mangled until they are first looked up.
//
// The files are untrusted: every size in them is checked against a limit and
// against the bytes that are really there before memory is taken for it.
package symtab

import (
	"sort"
	"strings"
	"sync"
	"unsafe"
)

// A Symbol is a function, or a PLT stub, at ELF virtual addresses.
type Symbol struct {
	Name        string // the text to show
	Start, Size uint64
	Stub        bool // a PLT entry, named "name@plt"
	// Shared code belongs to several source functions, through identical code folding. Name
	// is then "a|b", unless they have one name. DWARF describes only one of them.
	Shared bool

	// linkage starts with the mangled names. It is part of Table.names, so a
	// Symbol keeps those alive, though its Name and Signature do not.
	linkage string
}

// Signature returns the name with the parameters and qualifiers that tell C++
// overloads apart, as in "Cart::total(int) const". Other languages' symbols
// record none, so there it is Name. It demangles on every call.
func (s Symbol) Signature() string {
	mangled, _, _ := strings.Cut(s.linkage, "\x00")
	name := strings.Clone(joinNames(mangled, signature))
	if s.Stub {
		name += "@plt"
	}
	return name
}

// A Table finds the symbol at an address. It is safe for concurrent use.
type Table struct {
	functions []extent // by start, then longest first
	stubs     []extent // by start
	// enclosing maps the index of a function that starts inside another to that
	// other's. Few functions nest.
	enclosing map[int]int
	names     string // each ends in a NUL
	stripped  bool
	skipped   error

	mu             sync.Mutex
	demangledNames map[*extent]demangledName
	demangledBytes int
}

type demangledName struct {
	text   string
	shared bool
}

type extent struct {
	start uint64
	size  uint32
	name  uint32 // offset in Table.names
}

func (e extent) holds(vaddr uint64) bool { return vaddr-e.start < uint64(e.size) }

// maxNesting bounds a lookup in a crafted file whose symbols all overlap.
const maxNesting = 256

// Lookup returns the innermost symbol that holds vaddr.
func (t *Table) Lookup(vaddr uint64) (Symbol, bool) {
	if i := lastAtOrBefore(t.stubs, vaddr); i >= 0 && t.stubs[i].holds(vaddr) {
		return t.symbol(&t.stubs[i], true), true
	}
	if e := t.function(vaddr); e != nil {
		return t.symbol(e, false), true
	}
	return Symbol{}, false
}

func (t *Table) function(vaddr uint64) *extent {
	i := lastAtOrBefore(t.functions, vaddr)
	for depth, ok := 0, i >= 0; ok && depth < maxNesting; depth++ {
		if t.functions[i].holds(vaddr) {
			return &t.functions[i]
		}
		i, ok = t.enclosing[i]
	}
	return nil
}

func lastAtOrBefore(extents []extent, vaddr uint64) int {
	return sort.Search(len(extents), func(i int) bool { return extents[i].start > vaddr }) - 1
}

func (t *Table) linkageName(e *extent) string {
	name, _, _ := strings.Cut(t.names[e.name:], "\x00")
	return name
}

func (t *Table) symbol(e *extent, stub bool) Symbol {
	t.mu.Lock()
	defer t.mu.Unlock()
	name, ok := t.demangledNames[e]
	if !ok {
		linkage := t.linkageName(e)
		// A copy, so that a name kept by the caller does not keep t.names alive.
		name = demangledName{strings.Clone(joinNames(linkage, Demangle)), areSeveralFunctions(linkage)}
		if stub {
			name.text += "@plt"
		}
		t.demangledNames[e] = name
		t.demangledBytes += len(name.text)
	}
	return Symbol{Name: name.text, Shared: name.shared, Start: e.start, Size: uint64(e.size), Stub: stub, linkage: t.names[e.name:]}
}

// Stripped reports whether only exported names are known.
func (t *Table) Stripped() bool { return t.stripped }

// Skipped returns why a debug file or MiniDebugInfo could not be used, or nil.
func (t *Table) Skipped() error { return t.skipped }

// Bytes estimates the memory that the table holds.
func (t *Table) Bytes() int {
	const mapEntry = 48
	t.mu.Lock()
	defer t.mu.Unlock()
	return (cap(t.functions)+cap(t.stubs))*int(unsafe.Sizeof(extent{})) + len(t.names) +
		(len(t.enclosing)+len(t.demangledNames))*mapEntry + t.demangledBytes
}
