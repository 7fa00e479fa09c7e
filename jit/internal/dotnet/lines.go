package dotnet

import (
	"sort"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/metadata"
	"github.com/proffs/proffs/jit/internal/frame"
	"github.com/proffs/proffs/jit/internal/remote"
)

// maxCodeBytes is the size of the largest function that gets lines.
const maxCodeBytes = 1 << 20

// stretch is code of one line.
type stretch struct {
	start, end uint64
	line       metadata.Line
}

// linesOf joins the map from a function's code to its IL with the lines of that IL. It returns nil if either is missing.
func (k *cache) linesOf(f *function, a *assembly) (stretches []stretch) {
	pdb := k.pdbs.of(a)
	if pdb == nil || f.End-f.Start > maxCodeBytes {
		return nil
	}
	entries, err := k.runtime.ILMap(f.Code)
	if err != nil {
		return nil
	}
	var reported []uint32
	for _, entry := range entries {
		if entry.IL >= 0 {
			reported = append(reported, uint32(entry.IL))
		}
	}
	lines, err := a.Lines(pdb, f.method.Row, reported)
	text := make([]byte, f.End-f.Start)
	if err != nil || k.memory.Read(remote.Span{Address: f.Start, Into: text}) != nil {
		return nil
	}
	for i, entry := range entries {
		start, end := f.Entry+uint64(entry.Code), f.End
		if i+1 < len(entries) {
			end = min(end, f.Entry+uint64(entries[i+1].Code))
		}
		if line, known := lines[uint32(entry.IL)]; known && f.Start <= start && start < end {
			// The JIT moves rare blocks behind others, and may not report them.
			end = start + uint64(frame.Reach(text[start-f.Start:end-f.Start]))
			stretches = append(stretches, stretch{start, end, line})
		}
	}
	return stretches
}

// nameAt returns the function's name, with the line of an address if that is known.
func (f *function) nameAt(pc uint64) *code.Name {
	i := sort.Search(len(f.lines), func(i int) bool { return f.lines[i].end > pc })
	if i == len(f.lines) || pc < f.lines[i].start {
		return f.name
	}
	line := f.lines[i].line
	return &code.Name{Frames: []code.Frame{{Method: f.name.Frames[0].Method, File: line.File, Line: line.Number}}}
}
