// Package php names the functions of PHP 8.2 to 8.5, and unwinds the code of its JIT.
//
// Its frames are a list in the heap, which has changed by the time that a sample is read. So they are only ever read in
// the kernel, by bpf/walker.bpf.c. This package finds the layout for that walker, and puts the frames that it copies in
// the place of the interpreter's C loop, execute_ex. The JIT's code keeps the same list.
package php

//go:generate ../capture/compile.sh bpf/walker.bpf.c

import (
	_ "embed"
	"path"
	"regexp"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

//go:embed bpf/walker.bpf.o
var object []byte

var runtime = capture.Runtime{Name: "php", Source: "php", Walker: &code.Walker{Object: object}, Tag: 0x706870, Probe: probe}

// fileName matches php, php8.2, php-fpm8.2, php82-cgi, libphp8.2.so and mod_php83.so.
var fileName = regexp.MustCompile(`^(lib|mod_|ls|zts-|franken)?php[0-9.]*(-(fpm|cgi|zts)[0-9.]*)?(\.so[0-9.]*)?$`)

// Runtime implements code.Runtime.
type Runtime struct{}

// Detect goes by the name of the program or library.
func (Runtime) Detect(m code.Mapping) bool {
	return strings.Contains(m.Path, "php") && fileName.MatchString(path.Base(strings.TrimSuffix(m.Path, " (deleted)")))
}

// Attach implements code.Runtime.
func (Runtime) Attach(target code.Target) code.Source {
	base := capture.NewBase(&runtime, target)
	return &source{Base: base, functions: capture.NewCache[function](base)}
}

// source implements code.Source and code.Splicer.
type source struct {
	*capture.Base
	functions    *capture.Cache[function]
	maps         code.Mappings
	hasRun       bool                 // a walk has had frames, so PHP has started
	frameless    map[uint64]*function // by the address of its code; read once it has
	corruptWalks int                  // in a row, up to the latest

	// These are reused for each sample.
	walk   walk
	loops  []int // the native frames that are calls of the loop, innermost first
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
	s.frameless, s.maps, s.walk, s.loops, s.splice = nil, nil, walk{}, nil, capture.Splice{}
}
