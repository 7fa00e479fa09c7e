package jit

import (
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/procfile"
)

// attachLinked looks once into the program of a process that has generated code, for runtimes that are linked into it.
func (p *Process) attachLinked(added []Mapping) {
	const kernelHalf = 1 << 63 // [vsyscall] is there
	p.hasGenerated = p.hasGenerated || slices.ContainsFunc(added, func(m Mapping) bool { return m.Path == "" && m.Start < kernelHalf })
	if p.programSeen || !p.hasGenerated {
		return
	}
	var program Mapping
	if program, p.programSeen = procfile.NewProcess(p.target).Program(oneOfEachRun(p.seen.AddedSince(nil))); !p.programSeen {
		return
	}
	for i, runtime := range p.runtimes {
		if linked, ok := runtime.(code.LinkedRuntime); ok && p.attached[i] == nil && linked.IsLinkedInto(p.target, program) {
			p.attached[i] = runtime.Attach(p.target)
		}
	}
}
