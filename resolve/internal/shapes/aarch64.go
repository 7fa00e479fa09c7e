package shapes

import (
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/armframe"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/machinecode"
	"github.com/proffs/proffs/resolve/internal/steps"
)

type arm64 struct{ *armframe.Analyzer }

func (a arm64) describe(shape *steps.Shape, q machinecode.Query) {
	frame := a.Frame(q)
	shape.Root, shape.Abandoned = frame.Root, frame.Abandoned
	shape.PastSignal, shape.PastSystemCall = frame.PastSignal, frame.PastSystemCall
	shape.Depth, shape.HasDepth = frame.Depth, frame.HasDepth
	if frame.Signal != nil {
		shape.Signal = cfi.Derive(arch.ARM64, frame.Signal, true)
	}
	for _, layout := range frame.Certain {
		shape.Rules = append(shape.Rules, cfi.Derive(arch.ARM64, layout, false))
	}
	for _, layout := range frame.Guesses {
		shape.Guesses = append(shape.Guesses, cfi.Derive(arch.ARM64, layout, false))
	}
}
