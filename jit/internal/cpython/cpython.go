// Package cpython names the Python functions of CPython 3.9 to 3.14.
//
// Its frames are on the heap, and have changed by the time that a sample is read. So they are only ever read in the
// kernel, by bpf/walker.bpf.c. This package finds the interpreter's layout for that walker, and puts the frames that it
// copies in the place of the interpreter's C loop.
package cpython

//go:generate ../capture/compile.sh bpf/walker.bpf.c

import (
	_ "embed"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/jitsym"
)

//go:embed bpf/walker.bpf.o
var object []byte

var runtime = capture.Runtime{Name: "python", Source: "cpython", Walker: &code.Walker{Object: object}, Tag: 0x6e6f68747970, Probe: probe}

// Runtime implements code.Runtime.
type Runtime struct{}

// Detect goes by the name of the program or library.
func (Runtime) Detect(m code.Mapping) bool {
	host, _ := jitsym.Recognise(m)
	return host.Kind == jitsym.CPython
}

// Attach implements code.Runtime.
func (Runtime) Attach(target code.Target) code.Source {
	base := capture.NewBase(&runtime, target)
	return &source{Base: base, functions: capture.NewCache[function](base), sources: newSourceFiles(target)}
}

// source implements code.Source and code.Splicer.
type source struct {
	*capture.Base
	functions *capture.Cache[function]
	sources   *sourceFiles

	// These are reused for each sample.
	walk   walk
	splice capture.Splice
}

func (s *source) Bytes() int { return s.functions.Bytes() }

func (s *source) Trim(limit int, named code.Time) []*code.Name {
	s.functions.Trim(limit, named)
	return nil
}

func (s *source) Close() {
	s.Base.Close()
	s.functions.Clear()
	s.sources, s.walk, s.splice = nil, walk{}, capture.Splice{}
}
