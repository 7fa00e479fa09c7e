package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector/internal/store"
)

// Function keeps the samples taken in the physical function that starts at an offset, in any image.
func (v View) Function(offset uint64) View { v.functions = with(v.functions, offset); return v }

// UnderFunction keeps the samples with that function anywhere on the stack. A method whose name is the offset, such as
// "0x4f2a10", counts too: a runtime may name its code so.
func (v View) UnderFunction(offset uint64) View {
	v.underFunctions = with(v.underFunctions, offset)
	return v
}

func namedAsOffset(offset uint64) Match {
	return func(name string) bool {
		if !strings.HasPrefix(name, "0x") && !strings.HasPrefix(name, "0X") {
			return false
		}
		n, err := strconv.ParseUint(name[2:], 16, 64)
		return err == nil && n == offset
	}
}

// startsAt says whether a location is in the function that starts at an offset.
func (f *frames) startsAt(id store.LocationID, offset uint64) verdict {
	l := f.Locations.At(id)
	start := f.Offset(l)
	if start == 0 && l.Detail != store.Exact && l.Tier == Native {
		return undecidable
	}
	return verdictOf(start != 0 && start == offset)
}

// Functions returns a row for each physical function that samples were taken in. Unlike Methods, it tells apart
// functions that have one name, or none.
func (v View) Functions() []FunctionRow {
	count, function := v.FunctionIndex()
	rows := make([]FunctionRow, count)
	for i := range rows {
		row, weight := function(i)
		rows[i] = *row
		rows[i].Weight = weight
	}
	return rows
}

// FunctionIndex is Functions without a copy of the rows. They have no weight of their own, and must not be changed.
//
// Deprecated: plumbing between proffs's own packages.
func (v View) FunctionIndex() (count int, row func(i int) (*FunctionRow, Weight)) {
	sums := sumOf[functionSums](v.query())
	return len(sums.rows), func(i int) (*FunctionRow, Weight) { return &sums.rows[i], sums.weights[i] }
}

// FunctionCalls is Callers and Callees for what UnderFunction looks for. Where one of them has no name but its start is
// known, its Method is that offset, as in "0x4f2a10".
func (v View) FunctionCalls(offset uint64) (callers, callees []CallRow) {
	q := v.query()
	f := q.frames()
	named, inFunction := f.matcher(nil, []Match{namedAsOffset(offset)}), slices.Contains(v.functions, offset)
	var (
		found [2]grouping[placedFrame, neighbour]
		steps []step
		stack []placedFrame
	)
	for id, weight := range q.byStack().all {
		steps = f.steps(id, steps)
		stack = f.placedFrames(steps, stack)
		sampledImage, _ := f.names(stack[0].code.method())
		for i, frame := range stack {
			if frame.offset != offset && named.evaluate(frame.code) != accepted {
				continue
			}
			if image, _ := f.names(frame.code.method()); inFunction && image != sampledImage {
				continue // another image's function at the same offset
			}
			for side, next := range [2]int{i + 1, i - 1} {
				if next >= 0 && next < len(stack) {
					f.addNeighbour(&found[side], stack[next], id, weight)
				}
			}
		}
	}
	var rows [2][]CallRow
	for side := range found {
		for _, n := range found[side].rows {
			rows[side] = append(rows[side], n.CallRow)
		}
	}
	return rows[0], rows[1]
}

// placedFrame is a frame and, if it is a physical one, its function's offset.
type placedFrame struct {
	code   frameCode
	offset uint64
}

// placedFrames is like walk, for a stack's steps.
func (f *frames) placedFrames(steps []step, buffer []placedFrame) []placedFrame {
	stack := buffer[:0]
	for _, at := range steps {
		if marker := int(at) - f.Locations.Len(); marker >= 0 {
			stack = append(stack, placedFrame{code: f.marker(marker)})
			continue
		}
		s := f.site(store.LocationID(at))
		stack = append(stack, placedFrame{code: s.innermost})
		for _, code := range f.outer(s) {
			stack = append(stack, placedFrame{code: code})
		}
		stack[len(stack)-1].offset = f.Offset(f.Locations.At(store.LocationID(at)))
	}
	return stack
}

type neighbour struct {
	CallRow
	after store.StackID // the last stack added, plus one
}

// addNeighbour counts a stack once for each caller or callee, however often it has that call.
func (f *frames) addNeighbour(found *grouping[placedFrame, neighbour], frame placedFrame, stack store.StackID, weight Weight) {
	id := frame.code.method()
	image, method := f.names(id)
	key := placedFrame{code: codeOf(id, NoTier)}
	if method == UnknownName {
		key.offset = frame.offset
	}
	n := found.row(key, neighbour{CallRow: CallRow{Image: image, Method: method, Other: id == f.other.method()}})
	if n.after == 0 && key.offset != 0 {
		n.Method = fmt.Sprintf("%#x", key.offset)
	}
	if n.after != stack+1 {
		n.after = stack + 1
		n.add(weight)
	}
}
