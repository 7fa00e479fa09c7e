// Package symtab names the code of an ELF file from its symbols.
//
// [Load] merges .symtab, .dynsym, a separate debug file's symbols, MiniDebugInfo
// and the PLT into one sorted array, beside copies of their string tables. It streams
// all of these, so its memory does not grow with them. An address gets a
// name only if it is shown to lie inside that function; the nearest symbol
// before it is not enough. A function's names are read, chosen among and demangled
// when it is first looked up.
//
// The files are untrusted: every size in them is checked against a limit and
// against the bytes that are really there before memory is taken for it.
package symtab

import (
	"strings"
	"sync"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// A Symbol is a function, or a PLT stub, at ELF virtual addresses.
type Symbol struct {
	Name        string // the text to show
	Start, Size uint64
	Stub        bool // a PLT entry, named "name@plt"
	// Shared code belongs to several source functions, through identical code folding. Name
	// is then "a|b", unless they have one name. DWARF describes only one of them.
	Shared bool

	linkage string // the mangled names
}

// Signature returns the name with the parameters and qualifiers that tell C++
// overloads apart, as in "Cart::total(int) const". Other languages' symbols
// record none, so there it is Name. It demangles on every call.
func (s Symbol) Signature() string {
	if !s.Stub && !strings.Contains(s.linkage, nameSeparator) {
		return withParameters(s.Name, s.linkage)
	}
	name := joinNames(s.linkage, signature)
	if s.Stub {
		name += "@plt"
	}
	return name
}

// A Table finds the symbol at an address. It is safe for concurrent use. A lookup blocks only if its arrays are on disk.
type Table struct {
	functions spill.Index[entry] // by start, then longest first
	stubs     spill.Index[entry] // code that has another symbol's name: PLT entries, and the bodies of the vdso's wrappers
	strings   []*spill.Array[byte]
	stripped  bool
	skipped   error

	isGo, mayFoldGlobals bool

	mu         sync.Mutex   // guards the rest
	known      map[int]name // by position in functions, or its complement in stubs
	knownBytes int
}

type name struct {
	text, linkage string
	shared        bool
}

// maxNesting bounds a lookup in a crafted file whose symbols all overlap.
const maxNesting = 256

// Lookup returns the innermost symbol that holds vaddr.
func (t *Table) Lookup(vaddr uint64) (Symbol, bool) {
	if e, i := t.stubs.Last(vaddr); e.holds(vaddr) {
		return t.symbol(e, ^i)
	}
	if e, i := t.function(vaddr); i >= 0 {
		return t.symbol(e, i)
	}
	return Symbol{}, false
}

// function returns the last entry of the innermost function that holds vaddr, and its position, or -1.
func (t *Table) function(vaddr uint64) (entry, int) {
	e, i := t.functions.Last(vaddr)
	for depth := 0; !e.holds(vaddr); depth++ {
		if i = int(e.enclosing) - 1; i < 0 || depth == maxNesting {
			return entry{}, -1
		}
		e = t.functions.At(i)
	}
	return e, i
}

// aliases returns all symbols of the function whose last entry is e, at a position.
func (t *Table) aliases(e entry, position int) []alias {
	found := make([]alias, 0, e.earlier+1)
	for _, earlier := range t.functions.Slice(position-int(e.earlier), position) {
		found = append(found, t.alias(earlier))
	}
	return append(found, t.alias(e))
}

func (t *Table) symbol(e entry, position int) (Symbol, bool) {
	t.mu.Lock()
	n, ok := t.known[position]
	t.mu.Unlock()
	if !ok {
		n = t.readName(e, position)
		t.remember(position, n)
	}
	if n.linkage == "" {
		return Symbol{}, false
	}
	return Symbol{Name: n.text, Shared: n.shared, Start: e.start, Size: uint64(e.size), Stub: e.is(inPLT), linkage: n.linkage}, true
}

func (t *Table) readName(e entry, position int) name {
	aliases := t.aliases(e, position)
	names := t.sharedNames(aliases)
	if names == nil {
		names = best(aliases).name
	}
	linkage := string(names)
	n := name{joinNames(linkage, Demangle), linkage, areSeveralFunctions(linkage)}
	if e.is(inPLT) {
		n.text += "@plt"
	}
	return n
}

func (t *Table) remember(position int, n name) {
	const mapEntry = 72
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known[position] = n
	t.knownBytes += mapEntry + len(n.text) + len(n.linkage)
}

// Forget drops the names that lookups have made. It does nothing if t is nil.
func (t *Table) Forget() {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.known, t.knownBytes = map[int]name{}, 0
	}
}

// Stripped reports whether only exported names are known.
func (t *Table) Stripped() bool { return t.stripped }

// Skipped returns why a debug file or MiniDebugInfo could not be used, or nil.
func (t *Table) Skipped() error { return t.skipped }

// Bytes estimates the memory that the table holds beside the arrays of a set: for good, and until Forget. t may be nil.
func (t *Table) Bytes() (fixed, names int) {
	if t == nil {
		return 0, 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.functions.Bytes() + t.stubs.Bytes(), t.knownBytes
}
