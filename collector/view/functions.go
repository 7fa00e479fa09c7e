package view

import (
	"cmp"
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

// physical returns the method of a location's outermost frame, as the viewer sees it.
func (f *frames) physical(id store.LocationID) store.MethodID {
	s := f.site(id)
	if outer := f.outer(s); len(outer) > 0 {
		return outer[len(outer)-1].method()
	}
	return s.innermost.method()
}

// Functions returns a row for each physical function that samples were taken in. Unlike Methods, it tells apart
// functions that have one name, or none.
func (v View) Functions() []FunctionRow {
	q := v.query()
	f := q.frames()
	leaves := q.byLeaf()
	found := functionRows{
		frames: f, rows: make([]FunctionRow, 0, min(len(leaves.order), f.methodCount())), firsts: make([]firstFunction, f.methodCount()),
		byEntry: map[methodFunction]int32{}, byName: map[FunctionRow]int32{},
	}
	// These methods have samples that are not in a row of theirs with no offset, or lack some that are.
	unlikeRow := make([]bool, f.methodCount())
	for leaf, weight := range leaves.all {
		method, innermost := f.physical(leaf), f.site(leaf).innermost.method()
		row := found.row(method, q.Locations.At(leaf))
		if row.add(weight); row.Offset != 0 {
			unlikeRow[innermost] = true
		} else if innermost != method {
			unlikeRow[innermost], unlikeRow[method] = true, true
		}
	}
	rows, byStart := found.rows, make([]int32, 0, len(found.rows))
	for i := range rows {
		if rows[i].Offset == 0 {
			rows[i].NoView = unlikeRow[found.methods[i]]
		} else {
			byStart = append(byStart, int32(i))
		}
	}
	compare := func(a, b int32) int {
		if rows[a].Offset != rows[b].Offset {
			return cmp.Compare(rows[a].Offset, rows[b].Offset)
		}
		return strings.Compare(rows[a].Image, rows[b].Image)
	}
	slices.SortFunc(byStart, compare)
	for i := 1; i < len(byStart); i++ {
		if a, b := byStart[i-1], byStart[i]; compare(a, b) == 0 {
			rows[a].NoView, rows[b].NoView = true, true
		}
	}
	return rows
}

// functionRows finds the row of a location. Most methods have one function, and only the others need its maps.
type functionRows struct {
	*frames
	rows    []FunctionRow
	methods []store.MethodID // by row
	firsts  []firstFunction  // by method
	byEntry map[methodFunction]int32
	byName  map[FunctionRow]int32 // with no weight
}

type firstFunction struct {
	entry store.FunctionRef
	after int32 // its row, plus one
}

type methodFunction struct {
	method store.MethodID
	entry  store.FunctionRef
}

func (r *functionRows) row(method store.MethodID, l *store.LocationEntry) *FunctionRow {
	frame, first := r.Frames.At(l.Physical()), &r.firsts[method]
	if first.after == 0 {
		*first = firstFunction{frame.Function, r.add(method, r.describe(method, l)) + 1}
	}
	if first.entry == frame.Function {
		return &r.rows[first.after-1]
	}
	key := methodFunction{method, frame.Function}
	i, known := r.byEntry[key]
	if !known {
		row, like := r.describe(method, l), &r.rows[first.after-1]
		if row.Offset == like.Offset && row.Signature == like.Signature {
			i = first.after - 1
		} else if i, known = r.byName[row]; !known {
			i = r.add(method, row)
			r.byName[row] = i
		}
		r.byEntry[key] = i
	}
	return &r.rows[i]
}

func (r *functionRows) add(method store.MethodID, row FunctionRow) int32 {
	r.rows, r.methods = append(r.rows, row), append(r.methods, method)
	return int32(len(r.rows) - 1)
}

func (r *functionRows) describe(id store.MethodID, l *store.LocationEntry) FunctionRow {
	image, method := r.names(id)
	row := FunctionRow{Image: image, Method: method, Signature: method, Other: id == r.other.method()}
	if frame := r.Frames.At(l.Physical()); id == frame.Method { // it is not hidden
		row.Offset, row.Signature = r.Offset(l), r.Signature(frame)
	}
	return row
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
