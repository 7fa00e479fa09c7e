package shapes

import (
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/machinecode"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/x86frame"
)

type x86 struct {
	*x86frame.Analyzer
	arch *arch.Arch
}

func (x x86) describe(shape *steps.Shape, q machinecode.Query) {
	frame := x.Frame(q)
	shape.Root, shape.PastSignal, shape.Abandoned = frame.Root, frame.PastSignal, frame.Abandoned
	shape.Depth, shape.HasDepth = frame.Depth, frame.HasDepth
	if frame.Signal != nil {
		shape.Signal = x.rule(*frame.Signal, true)
	}
	for _, layout := range frame.Layouts {
		if layout.Certain {
			shape.Rules = append(shape.Rules, x.rule(layout, false))
		} else {
			shape.Guesses = append(shape.Guesses, x.rule(layout, false))
		}
	}
}

func (x x86) rule(layout x86frame.Layout, signal bool) *cfi.Rule {
	numbers := []uint8{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15} // DWARF's, in the order of the encoding
	if x.arch == arch.I386 {
		numbers = []uint8{0, 1, 2, 3, 4, 5, 6, 7}
	}
	formula := func(e x86frame.Expression) cfi.Formula {
		return cfi.Formula{Reg: numbers[e.Register], Offsets: e.Offsets}
	}
	caller := make([]cfi.Formula, x.arch.Registers)
	for register, number := range numbers {
		caller[number] = formula(layout.Registers[register])
	}
	caller[x.arch.PC] = formula(layout.PC)
	return cfi.Derive(x.arch, caller, signal)
}
