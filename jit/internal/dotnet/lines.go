package dotnet

import (
	"sort"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/metadata"
)

// stretch is the code from an offset into a method up to the next stretch.
type stretch struct {
	offset uint32
	line   metadata.Line
}

// linesOf joins the map from a function's code to its IL with the lines of that IL. It returns nil if either is missing.
func (k *cache) linesOf(f *function, a *assembly) (stretches []stretch) {
	pdb := k.pdbs.of(a)
	if pdb == nil {
		return nil
	}
	lines, err := a.Lines(pdb, f.method.Row)
	if err != nil || lines == nil {
		return nil
	}
	entries, err := k.runtime.ILMap(f.Code)
	if err != nil {
		return nil
	}
	for _, entry := range entries {
		s := stretch{offset: entry.Code}
		if entry.IL >= 0 {
			if !lines.IsInstruction(uint32(entry.IL)) { // it was compiled from other IL, as after a hot reload
				return nil
			}
			s.line = lines.From(uint32(entry.IL))
		}
		if at := f.Entry + uint64(s.offset); f.Start <= at && at < f.End {
			stretches = append(stretches, s)
		}
	}
	return stretches
}

// nameAt returns the function's name, with the line of an address if that is known.
func (f *function) nameAt(pc uint64) *code.Name {
	i := sort.Search(len(f.lines), func(i int) bool { return f.Entry+uint64(f.lines[i].offset) > pc }) - 1
	if i < 0 || f.lines[i].line == (metadata.Line{}) {
		return f.name
	}
	line := f.lines[i].line
	return &code.Name{Frames: []code.Frame{{Method: f.name.Frames[0].Method, File: line.File, Line: line.Number}}}
}
