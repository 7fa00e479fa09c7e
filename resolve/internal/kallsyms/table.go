// Package kallsyms names kernel addresses: the kernel's own code, modules, and
// code made at run time, such as BPF programs.
//
// /proc/kallsyms gives no sizes, so a function is taken to reach the next symbol
// only where nothing else can lie between them. Everywhere else an address has
// no name rather than a neighbour's.
//
// With BPF that list is not read: the kernel is asked for each function that is hit.
package kallsyms

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
	"unsafe"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// A Table finds the function at a kernel address. It is safe for concurrent use.
type Table struct {
	proc     string
	bpfSizes func() map[uint64]uint64

	mu        sync.Mutex // guards the fields below
	mayAsk    bool
	asker     *asker     // if set, there are no functions, and its answers are kept in dynamic
	functions []function // by start
	names     string     // each ends in a newline
	modules   map[string]module
	dynamic   []dynamicSymbol // by start, disjoint
}

// A function is in the kernel or in a module.
type function struct {
	start uint64
	size  uint32
	name  uint32 // offset in Table.names
}

// A dynamicSymbol is code made at run time, which PERF_RECORD_KSYMBOL records add and remove, or an answer of the kernel.
type dynamicSymbol struct {
	start, size  uint64
	name         string
	fromKallsyms bool // so it is dropped if the next Load does not list it
}

// New returns an empty table.
func New() *Table { return &Table{proc: "/proc", bpfSizes: bpfSizes} }

// AllowBPF lets the next Load do without the list, if BPF can be used.
func (t *Table) AllowBPF() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mayAsk = true
}

// Close unloads the BPF program.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.asker != nil {
		t.asker.close()
	}
	t.mayAsk, t.asker = false, nil
}

// Load reads the kernel's symbols, replacing those of an earlier Load and keeping
// those from Add. Lookups do not wait for it. On failure the table is unchanged.
func (t *Table) Load() error {
	// Modules first: one that comes between the two reads makes the table stale.
	modules, err := t.readModules()
	if err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(t.proc, "kallsyms"))
	if err != nil {
		return fmt.Errorf("kernel code has no names: %w; they need a kernel built with CONFIG_KALLSYMS and a readable /proc", err)
	}
	defer file.Close()
	if t.startAsking(file, modules) {
		return nil
	}
	list, err := parse(file)
	if err != nil {
		return fmt.Errorf("kernel code has no names: %w", err)
	}
	functions, names := list.functions(modules)
	var sizes map[uint64]uint64
	if len(list.dynamic) > 0 {
		sizes = t.bpfSizes()
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.functions, t.names, t.modules = functions, names, modules
	before := slices.Clone(t.dynamic)
	t.dynamic = slices.DeleteFunc(t.dynamic, func(g dynamicSymbol) bool { return g.fromKallsyms })
	for _, g := range list.dynamic {
		if size, ok := sizes[g.start]; ok {
			g.size = size
		} else if old := dynamicAt(before, g.start); old != nil && old.start == g.start && old.name == g.name {
			g.size = old.size
		}
		t.insert(g)
	}
	return nil
}

// visibleAddress is a line of /proc/kallsyms whose address is not 0.
var visibleAddress = regexp.MustCompile(`(?m)^0*[1-9a-f]`)

// startAsking is Load with BPF, and reports whether that can be used. It names nothing for one from whom kallsyms hides addresses.
func (t *Table) startAsking(kallsyms io.ReaderAt, modules map[string]module) bool {
	t.mu.Lock()
	mayAsk, a := t.mayAsk, t.asker
	t.mu.Unlock()
	if !mayAsk {
		return false
	}
	if a == nil {
		head := make([]byte, pageSize)
		n, _ := kallsyms.ReadAt(head, 0) // with none, there is no address
		if !visibleAddress.Match(head[:n]) {
			return false
		}
		var err error
		if a, err = newAsker(); err != nil {
			return false
		}
	}
	programs := t.bpfSizes()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.asker, t.functions, t.names, t.modules = a, nil, "", modules
	t.dynamic = slices.DeleteFunc(t.dynamic, func(g dynamicSymbol) bool { return g.fromKallsyms })
	for start := range programs { // now, as one may be freed between a sample and its lookup
		t.lookUp(start)
	}
	return true
}

// Stale reports whether a module has come, gone or moved since Load.
func (t *Table) Stale() bool {
	modules, err := t.readModules()
	t.mu.Lock()
	defer t.mu.Unlock()
	return err == nil && !maps.Equal(modules, t.modules)
}

func (t *Table) readModules() (map[string]module, error) {
	text, err := os.ReadFile(filepath.Join(t.proc, "modules"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel without modules has no such file
		return nil, fmt.Errorf("kernel code has no names: %w", err)
	}
	return parseModules(string(text)), nil
}

// Lookup names the function that holds addr. It never sleeps.
func (t *Table) Lookup(addr uint64) (string, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lookUp(addr)
}

func (t *Table) lookUp(addr uint64) (string, bool) {
	if g := dynamicAt(t.dynamic, addr); g != nil {
		return g.name, true
	}
	if t.asker != nil {
		g, ok := t.asker.function(addr)
		if !ok {
			return "", false
		}
		t.insert(g)
		return g.name, true
	}
	i := sort.Search(len(t.functions), func(i int) bool { return t.functions[i].start > addr }) - 1
	if i < 0 || addr-t.functions[i].start >= uint64(t.functions[i].size) {
		return "", false
	}
	name, _, _ := strings.Cut(t.names[t.functions[i].name:], "\n")
	// A copy, so that a name kept by the caller does not keep a replaced table.
	return strings.Clone(symtab.Demangle(name)), true
}

func dynamicAt(list []dynamicSymbol, addr uint64) *dynamicSymbol {
	i := sort.Search(len(list), func(i int) bool { return list[i].start > addr }) - 1
	if i < 0 || addr-list[i].start >= list[i].size {
		return nil
	}
	return &list[i]
}

// Add records code that the kernel has made, replacing any that it overlaps.
func (t *Table) Add(addr, size uint64, name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.insert(dynamicSymbol{start: addr, size: size, name: name})
}

func (t *Table) insert(g dynamicSymbol) {
	if g.start+g.size <= g.start {
		return
	}
	list := t.dynamic
	from := sort.Search(len(list), func(i int) bool { return list[i].start+list[i].size > g.start })
	to := sort.Search(len(list), func(i int) bool { return list[i].start >= g.start+g.size })
	t.dynamic = slices.Replace(list, from, to, g)
}

// Remove forgets the generated code that starts at addr.
func (t *Table) Remove(addr uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dynamic = slices.DeleteFunc(t.dynamic, func(g dynamicSymbol) bool { return g.start == addr })
}

// Bytes estimates the memory that the table holds.
func (t *Table) Bytes() int {
	const typicalName, moduleEntry = 48, 64
	t.mu.Lock()
	defer t.mu.Unlock()
	return cap(t.functions)*int(unsafe.Sizeof(function{})) + len(t.names) +
		len(t.dynamic)*(int(unsafe.Sizeof(dynamicSymbol{}))+typicalName) + len(t.modules)*moduleEntry
}
