// Package shapes reads the code of a binary when a walk needs more than its tables say, and turns what package x86frame
// finds there into unwind rules.
//
// The file is open only during one read. What was read stays in memory, so that most questions need no file at all.
package shapes

import (
	"debug/elf"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/elffile"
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
	analyzer  *x86frame.Analyzer // nil until it is needed
	ruleBytes int
}

// NewReader returns a reader for a binary with the given executable segments. The symbols may be nil. It does no I/O.
func NewReader(a *arch.Arch, segments []elf.ProgHeader, symbols *symtab.Table, entry uint64) *Reader {
	return &Reader{arch: a, entry: entry, text: text{segments: segments, symbols: symbols}}
}

// Bytes returns the memory held, with that of the shapes handed out. It never blocks.
func (r *Reader) Bytes() int { return int(r.bytes.Load()) }

// Read returns shape with more parts, for the frame whose PC is at an address of the file. It calls open only for code
// that it has not read before, and fails only if that does.
func (r *Reader) Read(shape steps.Shape, pc uint64, parts steps.Parts, open func() (*elffile.File, error)) (*steps.Shape, error) {
	parts &^= shape.Parts
	shape.Parts |= parts
	if r.arch != arch.AMD64 && r.arch != arch.I386 {
		return &shape, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	analyzer := r.analyzer
	if r.analyzer = nil; analyzer == nil { // it is kept only if all that it has learned is sound
		analyzer = x86frame.New(&r.text, int(8*r.arch.WordSize), r.entry)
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

func (r *Reader) analyze(analyzer *x86frame.Analyzer, shape *steps.Shape, pc uint64, parts steps.Parts) {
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
	frame := analyzer.Frame(x86frame.Query{PC: pc, Interrupted: shape.Exact, Thorough: shape.Parts&steps.AllLayouts != 0})
	shape.Root, shape.PastSignal, shape.Abandoned = frame.Root, frame.PastSignal, frame.Abandoned
	shape.Depth, shape.HasDepth = frame.Depth, frame.HasDepth
	if frame.Signal != nil {
		shape.Signal = r.rule(*frame.Signal, true)
	}
	shape.Rules, shape.Guesses = nil, nil
	for _, layout := range frame.Layouts {
		if layout.Certain {
			shape.Rules = append(shape.Rules, r.rule(layout, false))
		} else {
			shape.Guesses = append(shape.Guesses, r.rule(layout, false))
		}
	}
}

func (r *Reader) rule(layout x86frame.Layout, signal bool) *cfi.Rule {
	numbers := []uint8{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15} // DWARF's, in the order of the encoding
	if r.arch == arch.I386 {
		numbers = []uint8{0, 1, 2, 3, 4, 5, 6, 7}
	}
	formula := func(e x86frame.Expression) cfi.Formula {
		return cfi.Formula{Reg: numbers[e.Register], Offsets: e.Offsets}
	}
	caller := make([]cfi.Formula, r.arch.Registers)
	for register, number := range numbers {
		caller[number] = formula(layout.Registers[register])
	}
	caller[r.arch.PC] = formula(layout.PC)
	rule := cfi.Derive(r.arch, caller, signal)
	r.ruleBytes += rule.Bytes()
	return rule
}
