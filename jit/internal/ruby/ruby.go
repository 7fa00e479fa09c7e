// Package ruby names the methods and blocks of CRuby 3.1 to 4.0.
//
// Each fiber has an array of control frames, which has changed by the time that a sample is read. So it is only ever
// read in the kernel, by bpf/walker.bpf.c. This package finds what that walker needs in a process, and puts the frames
// that it copies in the place of the interpreter's C loop. YJIT's code keeps the control frames up to date, so it counts
// as a part of that loop.
package ruby

//go:generate ../capture/compile.sh bpf/walker.bpf.c

import (
	_ "embed"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

//go:embed bpf/walker.bpf.o
var object []byte

var runtime = capture.Runtime{Name: "ruby", Source: "ruby", Walker: &code.Walker{Object: object}, Tag: 0x79627572, Probe: probe}

// Runtime implements code.Runtime.
type Runtime struct{}

var fileName = regexp.MustCompile(`^(ruby[0-9.]*|libruby[-0-9.]*\.so[0-9.]*)( \(deleted\))?$`)

// Detect goes by the name of the program or library.
func (Runtime) Detect(m code.Mapping) bool {
	return strings.Contains(m.Path, "ruby") && fileName.MatchString(path.Base(m.Path))
}

// Attach implements code.Runtime.
func (Runtime) Attach(target code.Target) code.Source {
	base := capture.NewBase(&runtime, target)
	return &source{Base: base, functions: capture.NewCache[function](base), entries: newJITEntries(base.Memory)}
}

// source implements code.Source and code.Splicer.
type source struct {
	*capture.Base
	functions *capture.Cache[function]
	entries   *jitEntries

	// These are reused for each sample.
	walk    walk
	splicer splicer
}

func (s *source) Refresh(maps code.Mappings, exited bool) (late bool, again time.Duration) {
	s.entries.maps = maps
	return s.Base.Refresh(maps, exited)
}

func (s *source) Bytes() int { return s.functions.Bytes() }

func (s *source) Trim(limit int, named code.Time) []*code.Name {
	s.functions.Trim(limit, named)
	return nil
}

func (s *source) Close() {
	s.Base.Close()
	s.functions.Clear()
	s.entries, s.walk, s.splicer = newJITEntries(s.Memory), walk{}, splicer{}
}
