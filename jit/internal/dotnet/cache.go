package dotnet

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/clr"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/remote"
)

const cacheBudget, minCacheBytes = 16 << 20, 128 << 10

var (
	stubName = &code.Name{Frames: []code.Frame{{Method: "stub"}}}
	unproved = code.Marked(code.Unknown, "the runtime may free a DynamicMethod or a collectible assembly and reuse its address, "+
		"so such code is named only from the second batch that has it")
	exited     = code.Marked(code.Unknown, "the process exited before the code of its last samples could be read")
	unreadable = code.Marked(code.Unknown, "the runtime's record of some code was gone or made no sense when it was read")
	emitted    = code.Marked(code.Unknown, "the methods of an assembly that a program builds with Reflection.Emit have no names")
)

// interval is the times at which some code is known to have been at its address.
type interval struct{ from, until code.Time }

var always = interval{0, math.MaxInt64}

// function is a method's body, a funclet or a stub.
type function struct {
	clr.Code
	method clr.Method
	name   *code.Name // with no line
	lines  []stretch
	interval
}

func (f *function) bytes() int { return 384 + len(f.name.Frames[0].Method) + 48*len(f.lines) }

// cache holds what has been read of a runtime.
type cache struct {
	runtime *clr.Runtime
	memory  *remote.Memory
	journal *journal.Journal
	pdbs    *pdbs
	damaged map[string]*code.Name // by cause
	claimed [1]*code.Name
	// freeable is the pages that have been seen with code that may be freed. It is kept, as they could not be told again.
	freeable map[uint64]bool

	// These are emptied when they grow too large.
	assemblies    map[uint64]*assembly // those that are never unloaded
	functions     map[uint64]*function // by their start
	sites         map[siteKey]*site
	helpers       map[uint64]interval // by page
	afterCall     map[uint64]bool
	functionBytes int // of those in functions, and of those that they replaced, which sites may still hold
}

func newCache(runtime *clr.Runtime, memory *remote.Memory, j *journal.Journal) *cache {
	k := &cache{runtime: runtime, memory: memory, journal: j, pdbs: newPDBs(memory.PID(), j), damaged: map[string]*code.Name{}}
	k.freeable = map[uint64]bool{}
	k.empty()
	return k
}

func (k *cache) empty() {
	k.journal.Forget(slices.Collect(maps.Keys(k.functions))...)
	k.assemblies, k.functions, k.sites = map[uint64]*assembly{}, map[uint64]*function{}, map[siteKey]*site{}
	k.helpers, k.afterCall, k.functionBytes = map[uint64]interval{}, map[uint64]bool{}, 0
}

func (k *cache) bytes() int {
	return 512*len(k.assemblies) + k.functionBytes + 192*len(k.sites) + 48*len(k.helpers) + 24*(len(k.freeable)+len(k.afterCall))
}

// trim keeps the cache within a limit. Sites go first, as they cost the least to read again.
func (k *cache) trim(limit int) {
	if k.bytes() > limit {
		k.sites, k.afterCall = map[siteKey]*site{}, map[uint64]bool{}
	}
	if k.bytes()-24*len(k.freeable) > limit {
		k.keepOnlyProofs(limit / 2)
	}
	k.journal.Cached.Store(int64(k.bytes() + k.pdbs.bytes))
}

// keepOnlyProofs empties the cache, but for up to limit bytes of the functions last seen whose addresses may be reused. Such a
// function is named only from its second reading.
func (k *cache) keepOnlyProofs(limit int) {
	kept, bytes := map[uint64]*function{}, 0
	for _, f := range slices.SortedFunc(maps.Values(k.functions), func(a, b *function) int { return cmp.Compare(b.until, a.until) }) {
		if f.from > 0 && bytes+f.bytes() <= limit {
			kept[f.Start], bytes = f, bytes+f.bytes()
			delete(k.functions, f.Start)
		}
	}
	k.empty()
	k.functions, k.functionBytes = kept, bytes
}

// functionAt returns what is at an address now.
func (k *cache) functionAt(pc uint64) (*function, error) {
	began := code.Now()
	found, err := k.runtime.CodeAt(pc)
	if err != nil {
		return nil, err
	}
	lasting, page := always, pc/pageBytes
	if delete(k.helpers, page); found.Collectible {
		k.freeable[page] = true
	} else if k.freeable[page] { // earlier samples may be of the code that it has replaced
		lasting.from = code.Now()
	}
	if found.Method == 0 {
		if found.Collectible { // it may be a method that has been freed since
			return &function{Code: found, name: unproved, interval: interval{0, began}}, nil
		}
		return &function{Code: found, name: stubName, interval: lasting}, nil
	}
	known := k.functions[found.Start]
	if known != nil && known.Code == found && !found.Collectible {
		return known, nil
	}
	method, err := k.runtime.Method(found.Method)
	if err != nil {
		return nil, err
	}
	name, in := k.nameOf(method, found.Collectible)
	if known != nil && known.Code == found && known.method == method && known.name.Frames[0] == name.Frames[0] {
		known.until = began
		return known, nil
	}
	f := &function{Code: found, method: method, name: name, interval: lasting}
	if in != nil {
		f.lines = k.linesOf(f, in)
	}
	if found.Collectible {
		f.interval = interval{code.Now(), began}
	}
	k.functions[f.Start] = f
	k.functionBytes += f.bytes()
	k.journal.Unload(f.Start)
	k.journal.Load(code.Region{Address: f.Start, Size: f.End - f.Start, Tier: name.Tier, Method: name.Frames[0].Method}, known != nil)
	return f, nil
}

// nameOf also returns the assembly that has given the name, if one has.
func (k *cache) nameOf(m clr.Method, collectible bool) (*code.Name, *assembly) {
	named := func(method string) *code.Name { return &code.Name{Frames: []code.Frame{{Method: method}}} }
	switch {
	case m.Name != "":
		return named(m.Name), nil
	case m.Image == 0:
		return emitted, nil
	}
	a := k.assemblies[m.Image]
	if a == nil {
		if a = openAssembly(k.memory, m.Image); !collectible {
			k.assemblies[m.Image] = a
		}
	}
	method, err := a.methodName(m.Row)
	if err == nil {
		return named(method), a
	}
	if !collectible { // otherwise it may just have been unloaded
		if cause := a.damage(err); cause != "" {
			return k.explained(cause), nil
		}
	}
	return unnamed(err), nil
}

// unnamed returns the [unknown] for a failure to read the runtime.
func unnamed(err error) *code.Name {
	if errors.Is(err, remote.ErrGone) {
		return exited
	}
	return unreadable
}

// explained returns the [unknown] for a damaged assembly, and notes it as a problem.
func (k *cache) explained(cause string) *code.Name {
	const maxCauses = 8
	if k.damaged[cause] == nil {
		if len(k.damaged) == maxCauses {
			return unreadable
		}
		k.journal.AddProblem(cause)
		k.damaged[cause] = code.Marked(code.Unknown, cause)
	}
	return k.damaged[cause]
}
