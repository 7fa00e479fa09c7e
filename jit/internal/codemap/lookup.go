package codemap

import (
	"slices"
	"sort"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/frame"
	"github.com/proffs/proffs/jit/internal/jitsym"
)

type nameKey struct {
	symbol, file string
	line         int32
}

type named struct {
	name *code.Name
	kind jitsym.Kind
}

// at finds what had an address at a time, in the history that starts at r. It returns the region, or the mark that says
// why several are possible, or neither if nothing is known to have been there.
func (c *Map) at(r *Region, addr uint64, t code.Time) (found *Region, mark *code.Name) {
	if t >= c.trusted {
		return nil, nil
	}
	remembered := true
	for ; r != nil; r, remembered = r.Before(addr) {
		if r.Earliest > t {
			continue
		}
		if found == nil {
			found = r
		} else if found.Value.Symbol != r.Value.Symbol {
			return nil, c.unordered
		}
		if r.Latest <= t {
			break
		}
	}
	switch {
	case !remembered:
		return nil, c.forgotten
	case found == nil || found.Value.Symbol == "":
		return nil, nil
	}
	found.Value.sampled = true
	return found, nil
}

func (c *Map) name(r *Region, addr uint64) named {
	key := nameKey{symbol: r.Value.Symbol}
	if detail := r.Value.Detail; detail != nil {
		after := sort.Search(len(detail.Lines), func(i int) bool { return uint64(detail.Lines[i].Offset) > addr-r.Start })
		if after > 0 {
			key.file, key.line = detail.Lines[after-1].File, detail.Lines[after-1].Number
		}
	}
	n, ok := c.names[key]
	if !ok {
		symbol := jitsym.Parse(key.symbol)
		if key.line > 0 {
			symbol.File, symbol.Line = key.file, key.line
		}
		n = named{&code.Name{Frames: []code.Frame{symbol.Frame}, Tier: symbol.Tier}, symbol.Kind}
		if len(c.names) == maxNames {
			clear(c.names)
		}
		c.names[key] = n
	}
	return n
}

// Step implements code.Source.
func (c *Map) Step(cursor *code.Cursor) (code.Step, bool) {
	if c.index == nil {
		return code.Step{}, false
	}
	addr := cursor.PC
	if !cursor.Exact {
		addr--
	}
	step := code.Step{Provisional: cursor.Time >= c.settled}
	r, mark := c.at(c.index.Newest(addr), addr, cursor.Time)
	if mark != nil {
		c.ambiguous.Add(1)
		step.Name = mark
	}
	if r == nil {
		return step, mark != nil
	}
	n := c.name(r, addr)
	step.Name = n.name
	if n.kind == jitsym.CPython {
		// The known shape comes before a table: a map has none, and early 3.13 releases wrote a wrong one.
		step.Unwind = frame.PythonTrampoline(cursor, r.End-r.Start, cursor.PC-r.Start)
	}
	if detail := r.Value.Detail; step.Unwind == code.ByFramePointer && detail != nil && detail.Table != nil {
		step.Unwind, step.Table = code.ByTable, detail.Table
	}
	return step, true
}

// Names implements code.Source. A span has a nil Name where nothing is known.
func (c *Map) Names(addr uint64, from, to code.Time) []code.Span {
	if c.index == nil {
		return nil
	}
	var history []*Region
	changes := []code.Time{from, c.settled, c.trusted}
	for r := c.index.Newest(addr); r != nil; r, _ = r.Before(addr) {
		history, changes = append(history, r), append(changes, r.Earliest, r.Latest)
		if r.Latest <= from {
			break
		}
	}
	changes = slices.DeleteFunc(changes, func(t code.Time) bool { return t < from || t > max(from, to) || t == Never })
	slices.Sort(changes)

	// Going back in time, each search can start where the last one did, so that the whole takes one pass.
	var spans []code.Span
	for _, t := range slices.Backward(slices.Compact(changes)) {
		for len(history) > 1 && history[0].Earliest > t {
			history = history[1:]
		}
		span := code.Span{From: t, Provisional: t >= c.settled}
		if len(history) > 0 {
			var r *Region
			if r, span.Name = c.at(history[0], addr, t); r != nil {
				span.Name = c.name(r, addr).name
			}
		}
		if last := len(spans) - 1; last >= 0 && spans[last].Name == span.Name && spans[last].Provisional == span.Provisional {
			spans = spans[:last]
		}
		spans = append(spans, span)
	}
	slices.Reverse(spans)
	return spans
}
