// Package allocator finds the allocators in a program or a library, and says which probes they need.
package allocator

import (
	"debug/elf"
	"regexp"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/probesite"
)

// Plan is the probes for one file.
type Plan struct {
	// Frees must stay in for as long as a block is followed. Calls and Returns are needed only to take samples.
	Frees, Calls, Returns []bpf.Probe

	Allocates bool // it has more than mmap
	HotSpot   bool // its probes need the JVM's layout
	Partial   bool // some ways out of operator new have no probe

	GoProblem error // why a Go program's own heap has no probes
}

// IsEmpty reports whether the file needs no probes.
func (p *Plan) IsEmpty() bool { return len(p.Frees)+len(p.Calls) == 0 }

// function is what a function does, and which of its arguments is each of the role's operands.
type function struct {
	role      bpf.Role
	arguments [4]int
}

const none = -1

var (
	malloc       = function{bpf.RoleAllocate, [4]int{0, none, none, none}}
	calloc       = function{bpf.RoleAllocate, [4]int{0, 1, none, none}}
	realloc      = function{bpf.RoleAllocate, [4]int{1, none, 0, none}}
	reallocarray = function{bpf.RoleAllocate, [4]int{1, 2, 0, none}}
	memalign     = function{bpf.RoleAllocate, [4]int{1, none, none, none}}
	operatorNew  = function{bpf.RoleNew, malloc.arguments}
	free         = function{bpf.RoleFree, [4]int{0, none, none, none}}
	mmap         = function{bpf.RoleMap, [4]int{0, 1, 2, 3}}
)

// prefixed is the functions that an allocator may also have under a prefix of its own.
var prefixed = map[string]function{
	"malloc": malloc, "valloc": malloc, "pvalloc": malloc, "calloc": calloc, "realloc": realloc, "reallocarray": reallocarray,
	"memalign": memalign, "aligned_alloc": memalign, "posix_memalign": {bpf.RoleAllocate, [4]int{2, none, none, 0}},
	"free": free, "cfree": free, "free_sized": free, "free_aligned_sized": free,
	"mallocx": malloc, "rallocx": realloc, "dallocx": free, "sdallocx": free,
}

// prefixes are those of jemalloc, of its Rust crate, of tcmalloc and of mimalloc.
var prefixes = []string{"je_", "_rjem_", "tc_", "mi_"}

var unprefixed = map[string]function{
	"mmap": mmap, "mmap64": mmap,
	"munmap": {bpf.RoleUnmap, [4]int{0, 1, none, none}}, "mremap": {bpf.RoleRemap, [4]int{0, 1, 2, none}},

	// Redis adds these to its jemalloc.
	"je_malloc_with_usize": malloc, "je_calloc_with_usize": calloc, "je_realloc_with_usize": realloc, "je_free_with_usize": free,

	// mimalloc's mi_heap functions are left out, since a heap can be destroyed with its blocks.
	"mi_zalloc": malloc, "mi_malloc_small": malloc, "mi_zalloc_small": malloc, "mi_malloc_aligned": malloc, "mi_zalloc_aligned": malloc,
	"mi_mallocn": calloc, "mi_calloc_aligned": calloc, "mi_reallocn": reallocarray, "mi_recalloc": reallocarray,
	"mi_reallocf": realloc, "mi_rezalloc": realloc, "mi_realloc_aligned": realloc,
	"mi_free_size": free, "mi_free_aligned": free, "mi_free_size_aligned": free,
}

var (
	newPattern    = regexp.MustCompile(`^_Zn[wa]m(St11align_val_t)?(RKSt9nothrow_t)?$`)
	deletePattern = regexp.MustCompile(`^_Zd[la]Pvm?(St11align_val_t)?(RKSt9nothrow_t)?$`)
	// HotSpot's AllocTracer. In JDK 8 the names end in _event, and the types of the parameters vary.
	inNewTLABPattern   = regexp.MustCompile(`^_ZN11AllocTracer\d+send_allocation_in_new_tlab\w+$`)
	outsideTLABPattern = regexp.MustCompile(`^_ZN11AllocTracer\d+send_allocation_outside_tlab\w+$`)
)

// file is what decides the meaning of a file's symbols.
type file struct {
	*probesite.File
	// ownNew says that operator new is the allocator's own. Any other calls malloc, whose probes are cheaper.
	ownNew bool
	// isPython says that its mimalloc is the interpreter's own heap, which has inlined frees.
	isPython bool
}

func (f *file) functionNamed(name string) (function, bool) {
	switch {
	case f.isPython && strings.HasPrefix(name, "mi_"):
		return function{}, false
	case f.ownNew && newPattern.MatchString(name):
		return operatorNew, true
	case f.ownNew && deletePattern.MatchString(name):
		return free, true
	case !strings.HasPrefix(name, "_ZN11AllocTracer"):
	case inNewTLABPattern.MatchString(name):
		return function{bpf.RoleObject, [4]int{0, 3, 4, 2}}, true
	case outsideTLABPattern.MatchString(name):
		return function{bpf.RoleObject, [4]int{0, 2, 3, none}}, true
	}
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(name, prefix); ok && prefixed[rest] != (function{}) {
			name = rest
		}
	}
	if found, ok := prefixed[name]; ok {
		return found, true
	}
	found, ok := unprefixed[name]
	return found, ok
}

// Find returns the plan for alloc, or for heap.
func Find(binary *probesite.File, heap bool) (plan Plan) {
	if !binary.IsNative() {
		return plan
	}
	defines := func(names ...string) bool {
		return slices.ContainsFunc(binary.Functions, func(s elf.Symbol) bool { return slices.Contains(names, s.Name) })
	}
	f := file{File: binary, isPython: defines("Py_Initialize")}
	f.ownNew = !f.isPython && defines("mallocx", "tc_malloc", "mi_malloc")
	type definition struct {
		elf.Symbol
		function
	}
	byAddress := map[uint64]definition{}
	for _, s := range f.Functions {
		name, _, _ := strings.Cut(s.Name, "@") // a symbol version
		// An alias of operator new may throw, whatever its other names.
		if found, ok := f.functionNamed(name); ok && elf.ST_TYPE(s.Info) == elf.STT_FUNC && byAddress[s.Value].role != bpf.RoleNew {
			byAddress[s.Value] = definition{s, found}
		}
	}
	for _, d := range byAddress {
		plan.add(binary, d.Symbol, d.function, heap)
	}
	plan.GoProblem = plan.addGo(binary, heap)
	return plan
}

func (p *Plan) add(f *probesite.File, symbol elf.Symbol, fn function, heap bool) {
	onlyFrees := fn.role == bpf.RoleFree || fn.role == bpf.RoleUnmap
	if onlyFrees && !heap || fn.role == bpf.RoleObject && heap {
		return
	}
	needs := probesite.Needs{Frame: !onlyFrees && fn.role != bpf.RoleObject}
	for _, position := range fn.arguments {
		if position != none {
			needs.Arguments = append(needs.Arguments, position)
		}
	}
	site, ok := f.Entry(symbol, needs)
	if !ok {
		return
	}
	probe := bpf.Probe{Offset: site.Offset, Role: fn.role, Stepped: site.Stepped}
	for i, position := range fn.arguments {
		if probe.Operands[i] = bpf.Absent; position != none {
			probe.Operands[i], site.Arguments = site.Arguments[0], site.Arguments[1:]
		}
	}

	mayFree := true
	switch fn.role {
	case bpf.RoleAllocate:
		p.Returns, p.Allocates, mayFree = append(p.Returns, probe), true, fn.arguments[2] != none
	case bpf.RoleMap:
		// A signal handler may call mmap on another stack. The kernel would take a return probe there for a sign of a
		// longjmp, forget that of the interrupted malloc, and kill the process when that returns.
		if exits, complete := f.OwnExits(symbol); complete {
			p.addExits(exits)
		} else {
			p.Returns = append(p.Returns, probe)
		}
	case bpf.RoleRemap:
		p.Returns = append(p.Returns, probe)
	case bpf.RoleNew:
		// A return probe changes the return address, and an exception that met it would end the program.
		exits, complete := f.Exits(symbol)
		p.addExits(exits)
		p.Partial, mayFree = p.Partial || !complete, false
	case bpf.RoleObject:
		p.Allocates, p.HotSpot = true, true
	}
	if heap && mayFree {
		p.Frees = append(p.Frees, probe)
	} else {
		p.Calls = append(p.Calls, probe)
	}
}

func (p *Plan) addExits(exits []probesite.Site) {
	for _, exit := range exits {
		if probe := (bpf.Probe{Offset: exit.Offset, Role: bpf.RoleExit, Stepped: exit.Stepped}); !slices.Contains(p.Calls, probe) {
			p.Calls = append(p.Calls, probe)
		}
	}
}
