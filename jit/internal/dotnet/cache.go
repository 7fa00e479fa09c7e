package dotnet

import (
	"errors"
	"fmt"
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
	name        *code.Name
	from, until code.Time
}

// cache holds what has been read of a runtime.
type cache struct {
	runtime *clr.Runtime
	memory  *remote.Memory
	journal *journal.Journal

	assemblies map[uint64]*metadata.Assembly // those that are never unloaded
	functions  map[uint64]*function          // by their start
	sites      map[siteKey]*site
	afterCall  map[uint64]bool
	damaged    map[string]*code.Name // by cause
	claimed    [1]*code.Name
}

func newCache(runtime *clr.Runtime, memory *remote.Memory, j *journal.Journal) *cache {
	return &cache{
		runtime: runtime, memory: memory, journal: j, assemblies: map[uint64]*metadata.Assembly{}, functions: map[uint64]*function{},
		sites: map[siteKey]*site{}, afterCall: map[uint64]bool{}, damaged: map[string]*code.Name{},
	}
}

// trim keeps the cache within its budget, and returns its size.
func (k *cache) trim() int {
	bytes := func() int {
		return 512*len(k.assemblies) + 320*len(k.functions) + 96*len(k.sites) + 24*len(k.afterCall)
	}
	if bytes() > cacheBudget {
		for start := range k.functions {
			k.journal.Forget(start)
		}
		*k = *newCache(k.runtime, k.memory, k.journal)
	}
	return bytes()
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
	name, err := k.nameOf(found)
	if err != nil {
		return nil, err
	}
	if known != nil && known.Code == found && known.name.Frames[0] == name.Frames[0] {
		known.until = began
		return known, nil
	}
	f := &function{Code: found, name: name, until: math.MaxInt64}
	if found.Collectible {
		f.from, f.until = code.Now(), began
	}
	k.functions[f.Start] = f
	k.journal.Unload(f.Start)
	k.journal.Load(code.Region{Address: f.Start, Size: f.End - f.Start, Tier: name.Tier, Method: name.Frames[0].Method}, known != nil)
	return f, nil
}

func (k *cache) nameOf(found clr.Code) (*code.Name, error) {
	m, err := k.runtime.Method(found.Method)
	if err != nil {
		return nil, err
	}
	if m.Name == "" {
		if m.Image == 0 {
			return emitted, nil
		}
		if m.Name, err = k.nameInAssembly(m, found.Collectible); err != nil {
			return k.unnamed(fmt.Errorf("an assembly gives no name, as %w", err)), nil
		}
	}
	return &code.Name{Frames: []code.Frame{{Method: m.Name}}}, nil
}

func (k *cache) nameInAssembly(m clr.Method, collectible bool) (string, error) {
	assembly := k.assemblies[m.Image]
	if assembly == nil {
		var err error
		if assembly, err = metadata.Open(image{k.memory, m.Image}); err != nil {
			return "", err
		}
		if !collectible {
			k.assemblies[m.Image] = assembly
		}
	}
	return assembly.MethodName(m.Row)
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

// image is an assembly in the process's memory, so it may come from any container, bundle or array of bytes.
type image struct {
	memory *remote.Memory
	base   uint64
}

func (i image) ReadAt(into []byte, offset int64) (int, error) {
	if err := i.memory.Read(remote.Span{Address: i.base + uint64(offset), Into: into}); err != nil {
		return 0, err
	}
	return len(into), nil
}
