// Package shapes reads the code of a binary when a walk needs more than its tables say, and turns what packages x86frame
// and armframe find there into unwind rules.
//
// The file is open only during one read. What was read stays in memory, so that most questions need no file at all.
package shapes

import (
	"debug/elf"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/armframe"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/machinecode"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/symtab"
	"github.com/proffs/proffs/resolve/internal/x86frame"
)

// Reader serves one binary. Any goroutine that can afford to block may use it.
type Reader struct {
	arch  *arch.Arch
	entry uint64
	bytes atomic.Int64

	mu        sync.Mutex // guards the rest, and is held while the file is read
	text      text
	analyzer  analyzer // nil until it is needed
	ruleBytes int
}

// An analyzer reads the instructions of one architecture.
type analyzer interface {
	CallBefore(returnAddress uint64) *machinecode.Callee
	describe(*steps.Shape, machinecode.Query) // it fills in the layout
	Bytes() int
}

// NewReader returns a reader for a binary with the given executable segments. The symbols may be nil. It does no I/O.
func NewReader(a *arch.Arch, segments []elf.ProgHeader, symbols *symtab.Table, entry uint64) *Reader {
	return &Reader{arch: a, entry: entry, text: text{segments: segments, symbols: symbols}}
}

// Bytes returns the memory held, with that of the shapes handed out. It never blocks.
func (r *Reader) Bytes() int {
	if r == nil {
		return 0
	}
	return int(r.bytes.Load())
}

// Forget drops the code that has been read, and what was learned of it, unless a read is under way. It never blocks.
func (r *Reader) Forget() {
	if r != nil && r.mu.TryLock() {
		defer r.mu.Unlock()
		r.text.chunks, r.analyzer, r.ruleBytes = nil, nil, 0
		r.bytes.Store(0)
	}
}

// Read returns shape with more parts, for the frame whose PC is at an address of the file. It calls open only for code
// that it has not read before, and fails only if that does.
func (r *Reader) Read(shape steps.Shape, pc uint64, parts steps.Parts, open func() (*elffile.File, error)) (*steps.Shape, error) {
	parts &^= shape.Parts
	shape.Parts |= parts
	r.mu.Lock()
	defer r.mu.Unlock()
	analyzer := r.analyzer
	if r.analyzer = nil; analyzer == nil { // it is kept only if all that it has learned is sound
		analyzer = r.newAnalyzer()
	}
	found := shape
	err := r.text.during(open, func() { r.analyze(analyzer, &found, pc, parts) })
	switch {
	case errors.Is(err, errScattered):
		return &shape, nil
	case err != nil:
		return nil, err
	}
	r.analyzer = analyzer
	r.bytes.Store(int64(r.text.bytes() + analyzer.Bytes() + r.ruleBytes))
	return &found, nil
}

func (r *Reader) newAnalyzer() analyzer {
	if r.arch == arch.ARM64 {
		return arm64{armframe.New(&r.text, r.entry)}
	}
	return x86{x86frame.New(&r.text, int(8*r.arch.WordSize), r.entry), r.arch}
}

func (r *Reader) analyze(analyzer analyzer, shape *steps.Shape, pc uint64, parts steps.Parts) {
	const shapeBytes = 96
	r.ruleBytes += shapeBytes
	if parts&steps.Call != 0 {
		if callee := analyzer.CallBefore(pc); callee != nil {
			shape.Callee = callee
		} else {
			parts |= steps.Layout // it may be a trampoline
		}
	}
	if parts&(steps.Layout|steps.AllLayouts) == 0 {
		return
	}
	shape.Rules, shape.Guesses = nil, nil
	analyzer.describe(shape, machinecode.Query{PC: pc, Interrupted: shape.Exact, Thorough: shape.Parts&steps.AllLayouts != 0})
	for _, rule := range slices.Concat(shape.Rules, shape.Guesses, []*cfi.Rule{shape.Signal}) {
		if rule != nil {
			r.ruleBytes += rule.Bytes()
		}
	}
}
