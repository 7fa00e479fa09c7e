// Package v8 names the JavaScript functions of Node.
//
// V8's frames are on the native stack, and each holds its function. But the collector moves and frees functions before a
// sample is read, so bpf/walker.bpf.c tells at the sample which one each frame runs, and copies the name of a new one.
// Lines and inlined callers come from V8's tables, which are read later and checked against what the walker saw.
//
// Without a walk, the function is read later too. It counts only if it is shown to have been there at the sample: see
// unwalked.go.
package v8

//go:generate ../capture/compile.sh bpf/walker.bpf.c

import (
	_ "embed"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/jitsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

//go:embed bpf/walker.bpf.o
var object []byte

var walker = &code.Walker{Object: object}

const (
	minCacheBytes = 64 << 10 // of each kind
	sourceName    = "v8"
	tag           = 0x3876 // of walker.bpf.c
)

// Runtime implements code.ClaimingRuntime.
type Runtime struct{}

// Detect goes by the name of the program or library.
func (Runtime) Detect(m code.Mapping) bool {
	host, _ := jitsym.Recognise(m)
	return host.Kind == jitsym.V8
}

// MayClaim is true of Node's own file, where the interpreter is.
func (r Runtime) MayClaim(m code.Mapping) bool { return r.Detect(m) }

// Attach implements code.Runtime.
func (Runtime) Attach(target code.Target) code.Source {
	s := &source{}
	s.Base = capture.NewBase(&capture.Runtime{Name: "node", Source: sourceName, Walker: walker, Tag: tag, Probe: s.probe}, target)
	s.functions = capture.NewCache[function](s.Base)
	return s
}

// source implements code.Source, code.Claimer and code.StackSplicer.
type source struct {
	*capture.Base
	heap          *heap // nil until Node has been found, and after Close
	node          code.Mapping
	maps          code.Mappings // as of the last Refresh
	functions     *capture.Cache[function]
	functionBytes int // as of the last Refresh
	scripts       scripts
	compiled      codeCache
	unwalked      unwalked
	sizes         lazySizes
	builtins      map[uint64][16]byte // instructions, by address

	// These are reused for each sample.
	walk   walk
	placed []placed
	splice capture.Splice

	found, hurried atomic.Bool // hurried: the latest sample had no walk
	tableBytes     atomic.Int64
}

func (s *source) probe(memory *remote.Memory, maps []code.Mapping) (capture.Found, error) {
	node, err := findNode(memory, maps)
	if err != nil {
		return capture.Found{}, err
	}
	s.heap, s.node, s.sizes.address = newHeap(s.Base, node.layout), node.mapping, node.bytecodeSizes
	s.found.Store(true)
	return node.Found, nil
}

func (s *source) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	late, again = s.Base.Refresh(maps, exited)
	if s.heap != nil {
		s.heap.beginBatch()
		s.maps = maps
		s.account()
	}
	return late, again
}

func (s *source) account() {
	// Code and sightings point to functions, and would keep those that the cache has dropped.
	held := s.functions.Bytes()
	if held < s.functionBytes {
		s.compiled, s.unwalked.byBytecode = codeCache{}, nil
	}
	s.functionBytes = held
	s.tableBytes.Store(int64(heapBytes + s.scripts.bytes + s.compiled.bytes + s.unwalked.bytes() + 48*len(s.builtins)))
}

// Trim implements code.Trimmer. Each cache gives up the same part.
func (s *source) Trim(limit int, named code.Time) []*code.Name {
	if s.heap == nil || s.Bytes() <= limit {
		return nil
	}
	part := float64(limit) / float64(s.Bytes())
	of := func(bytes int) int { return max(int(part*float64(bytes)), minCacheBytes) }
	s.functions.Trim(of(s.functions.Bytes()), named)
	s.compiled.trim(of(s.compiled.bytes))
	s.scripts.trim(of(s.scripts.bytes))
	if s.unwalked.bytes() > minCacheBytes {
		s.unwalked.byBytecode = nil
	}
	s.builtins = nil
	s.account()
	return nil
}

func (s *source) Status() code.Status {
	status := s.Base.Status()
	if s.found.Load() {
		status.Unnamed = "some of Node's code has no name: it is WebAssembly, for which start node with --perf-basic-prof, " +
			"or it was new or gone when it was read"
		if status.Hint != "" {
			status.Unnamed += "; at the sample itself, " + status.Hint
		}
		status.Source, status.Hint, status.Calm = sourceName, "", !s.hurried.Load()
	}
	return status
}

func (s *source) Bytes() int { return s.functions.Bytes() + int(s.tableBytes.Load()) }

func (s *source) Close() {
	s.Base.Close()
	s.functions.Clear()
	s.heap, s.scripts, s.compiled, s.unwalked = nil, scripts{}, codeCache{}, unwalked{}
	s.maps, s.builtins, s.walk, s.placed, s.splice = nil, nil, walk{}, nil, capture.Splice{}
	s.tableBytes.Store(0)
}
