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

type cachedName struct {
	name *code.Name
	kind jitsym.Kind
	root bool
	used bool // since the last Trim
}

// at finds what was at an address at a time, going back through the address's history from r. It returns the region, or
// an [ambiguous] name that says why several are possible, or neither if nothing is known to have been there.
func (m *Map) at(r *Region, addr uint64, t code.Time) (found *Region, mark *code.Name) {
	if t >= m.unreadFrom {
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
			return nil, m.unordered
		}
		if r.Latest <= t {
			break
		}
	}
	switch {
	case !remembered:
		return nil, m.forgotten
	case found == nil || found.Value.Symbol == "":
		return nil, nil
	}
	found.Value.sampled = true
	return found, nil
}

func (m *Map) name(r *Region, addr uint64) cachedName {
	key := nameKey{symbol: r.Value.Symbol}
	if detail := r.Value.Detail; detail != nil {
		after := sort.Search(len(detail.Lines), func(i int) bool { return uint64(detail.Lines[i].Offset) > addr-r.Start })
		if after > 0 {
			key.file, key.line = detail.Lines[after-1].File, detail.Lines[after-1].Number
		}
	}
	n, ok := m.names[key]
	if !ok {
		symbol := jitsym.Parse(key.symbol)
		if key.line > 0 {
			symbol.File, symbol.Line = key.file, key.line
		}
		n = cachedName{&code.Name{Frames: []code.Frame{symbol.Frame}, Tier: symbol.Tier}, symbol.Kind, symbol.Root, false}
		if len(m.names) == maxNames {
			clear(m.names)
		}
	}
	if !n.used {
		n.used = true
		m.names[key] = n
		m.nameCount.Store(int64(len(m.names)))
	}
	return n
}

// Step implements code.Source.
func (m *Map) Step(cursor *code.Cursor) (code.Step, bool) {
	step, _, ok := m.StepIn(cursor)
	return step, ok
}

// Function is the announced code that a frame is in. The zero value is none.
type Function struct {
	frame.Function
	Kind jitsym.Kind
}

// StepIn is Step, and also returns the frame's function. Here ByFramePointer means only that the map knows no other way.
func (m *Map) StepIn(cursor *code.Cursor) (code.Step, Function, bool) {
	if m.index == nil {
		return code.Step{}, Function{}, false
	}
	addr := cursor.PC
	if !cursor.Exact {
		addr--
	}
	step := code.Step{Provisional: cursor.Time >= m.finalBefore}
	r, mark := m.at(m.index.Newest(addr), addr, cursor.Time)
	if mark != nil {
		m.ambiguous.Add(1)
		step.Name = mark
	}
	if r == nil {
		return step, Function{}, mark != nil
	}
	n := m.name(r, addr)
	step.Name = n.name
	if n.kind == jitsym.CPython {
		// The trampoline's known layout is preferred to an unwind table: a perf map has none, and early 3.13 releases
		// wrote a wrong one.
		step.Unwind = frame.PythonTrampoline(cursor, r.End-r.Start, cursor.PC-r.Start)
	}
	if detail := r.Value.Detail; step.Unwind == code.ByFramePointer && detail != nil && detail.Table != nil {
		step.Unwind, step.Table = code.ByTable, detail.Table
	}
	if n.root {
		step.Unwind = code.Outermost
	}
	return step, Function{frame.Function{Start: r.Start, End: r.End, Loaded: r.Latest}, n.kind}, true
}

// Names implements code.Source. A span has a nil Name where nothing is known.
func (m *Map) Names(addr uint64, from, to code.Time) []code.Span {
	if m.index == nil {
		return nil
	}
	var history []*Region
	changes := []code.Time{from, m.finalBefore, m.unreadFrom}
	for r := m.index.Newest(addr); r != nil; r, _ = r.Before(addr) {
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
		span := code.Span{From: t, Provisional: t >= m.finalBefore}
		if len(history) > 0 {
			var r *Region
			if r, span.Name = m.at(history[0], addr, t); r != nil {
				span.Name = m.name(r, addr).name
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
