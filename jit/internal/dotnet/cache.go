package dotnet

import (
	"errors"
	"math"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/clr"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/metadata"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/remote"
)

const cacheBudget = 16 << 20 // bytes

var (
	stubName = &code.Name{Frames: []code.Frame{{Method: "stub"}}}
	unproved = code.Marked(code.Unknown, "the runtime may free a DynamicMethod or a collectible assembly and reuse its address, "+
		"so such code is named only from the second batch that has it")
	exited  = code.Marked(code.Unknown, "the process exited before the code of its last samples could be read")
	emitted = code.Marked(code.Unknown, "the methods of an assembly that a program builds with Reflection.Emit have no names")
)

// function is a method's body, a funclet or a stub, and the times at which it is known to have been there.
type function struct {
	clr.Code
	method      clr.Method
	name        *code.Name // with no line
	lines       []stretch
	from, until code.Time
}

// cache holds what has been read of a runtime.
type cache struct {
	runtime *clr.Runtime
	memory  *remote.Memory
	journal *journal.Journal
	pdbs    *pdbs

	assemblies    map[uint64]*assembly // those that are never unloaded
	functions     map[uint64]*function // by their start
	sites         map[siteKey]*site
	afterCall     map[uint64]bool
	damaged       map[string]*code.Name // by cause
	functionBytes int                   // of those in functions, and of those that they replaced, which sites may still hold
	claimed       [1]*code.Name
}

func newCache(runtime *clr.Runtime, memory *remote.Memory, j *journal.Journal, p *pdbs) *cache {
	return &cache{
		runtime: runtime, memory: memory, journal: j, pdbs: p,
		assemblies: map[uint64]*assembly{}, functions: map[uint64]*function{},
		sites: map[siteKey]*site{}, afterCall: map[uint64]bool{}, damaged: map[string]*code.Name{},
	}
}

// trim keeps the cache within its budget, and returns its size.
func (k *cache) trim() int {
	bytes := func() int {
		return 512*len(k.assemblies) + k.functionBytes + 192*len(k.sites) + 24*len(k.afterCall)
	}
	if bytes() > cacheBudget {
		for start := range k.functions {
			k.journal.Forget(start)
		}
		*k = *newCache(k.runtime, k.memory, k.journal, k.pdbs)
	}
	return bytes() + k.pdbs.bytes
}

// functionAt returns what is at an address now.
func (k *cache) functionAt(pc uint64) (*function, error) {
	began := code.Now()
	found, err := k.runtime.CodeAt(pc)
	if err != nil {
		return nil, err
	}
	if found.Method == 0 {
		if found.Collectible { // it may be a method that has been freed since
			return &function{Code: found, name: unproved, until: began}, nil
		}
		return &function{Code: found, name: stubName, until: math.MaxInt64}, nil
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
	f := &function{Code: found, method: method, name: name, until: math.MaxInt64}
	if in != nil {
		f.lines = k.linesOf(f, in)
	}
	if found.Collectible {
		f.from, f.until = code.Now(), began
	}
	k.functions[f.Start] = f
	k.functionBytes += 384 + len(name.Frames[0].Method) + 48*len(f.lines)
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
	if err != nil {
		return k.unnamed(err), nil
	}
	return named(method), a
}

// unnamed returns the [unknown] that explains a failure.
func (k *cache) unnamed(err error) *code.Name {
	const maxCauses = 8
	if errors.Is(err, remote.ErrGone) {
		return exited
	}
	cause := "the runtime's record of some code was gone or made no sense when it was read"
	if len(k.damaged) < maxCauses && errors.Is(err, metadata.ErrFormat) {
		cause = err.Error()
	}
	if k.damaged[cause] == nil {
		k.damaged[cause] = code.Marked(code.Unknown, cause)
		k.journal.AddProblem(cause)
	}
	return k.damaged[cause]
}
