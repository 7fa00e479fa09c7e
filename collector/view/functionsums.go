package view

import (
	"slices"
	"unsafe"

	"github.com/proffs/proffs/collector/internal/store"
)

// functionSums is the weights by physical function. All but those stay shared with the earlier sum until a sample is taken at
// another location.
type functionSums struct {
	weights []Weight
	rows    []FunctionRow // with no weight
	methods []methodSlot  // by row
	rowOf   []int32       // by location, plus one; 0 if it has no samples
	// unlikeRow is by method slot. These have samples that are not in a row of theirs with no offset, or lack some that are.
	unlikeRow      []bool
	signatureBytes int
}

// methodSlot is a method's id with the markers first, so that it stays the same as the methods grow in number.
type methodSlot uint32

func (f *frames) slotOf(id store.MethodID) methodSlot {
	if marker := int(id) - f.Methods.Len(); marker >= 0 {
		return methodSlot(marker)
	}
	return methodSlot(id) + markers
}

func (s functionSums) Bytes() int {
	return cap(s.weights)*int(unsafe.Sizeof(Weight{})) + cap(s.rows)*int(unsafe.Sizeof(FunctionRow{})) +
		4*(cap(s.methods)+len(s.rowOf)) + len(s.unlikeRow) + s.signatureBytes
}

func (s functionSums) plus(q *query) functionSums {
	s.weights = slices.Clone(s.weights)
	var (
		finder *functionFinder
		rows   []int32
	)
	for leaves, weights := range q.leaves {
		rows = slices.Grow(rows[:0], len(leaves))[:len(leaves)]
		for i, leaf := range leaves { // in a pass of its own, so that cache misses overlap
			if rows[i] = 0; int(leaf) < len(s.rowOf) {
				rows[i] = s.rowOf[leaf]
			}
		}
		for i, row := range rows {
			if row == 0 {
				if finder == nil {
					finder = newFunctionFinder(q, &s)
				}
				row = finder.addLocation(leaves[i]) + 1
			}
			s.weights[row-1].add(weights[i])
		}
	}
	if finder != nil {
		s.markRowsWithNoView()
	}
	if used := len(s.rows); cap(s.rows) > used+used/4 { // or it might be too large to keep
		s.weights, s.rows, s.methods = copyOf(s.weights, used), copyOf(s.rows, used), copyOf(s.methods, used)
	}
	return s
}

func (s *functionSums) markRowsWithNoView() {
	var byStart store.Index[uint32]
	hashOf := func(i uint32) uint32 { return uint32(store.Mix(store.Mix(0, s.rows[i].Offset), 0)) }
	for i := range uint32(len(s.rows)) {
		row := &s.rows[i]
		sameStart := func(j uint32) bool { return s.rows[j].Offset == row.Offset && s.rows[j].Image == row.Image }
		if row.Offset == 0 {
			row.NoView = s.unlikeRow[s.methods[i]]
		} else if first, known := byStart.Find(hashOf(i), sameStart); known {
			row.NoView, s.rows[first].NoView = true, true
		} else {
			byStart.Insert(hashOf(i), i, hashOf)
		}
	}
}

// functionFinder finds or adds the row of a location. Most methods have one function, and only the others need its maps.
type functionFinder struct {
	*functionSums
	frames  *frames
	firsts  []firstFunction // by method slot
	byEntry map[methodFunction]int32
	byName  map[functionName]int32
}

type firstFunction struct {
	after    int32 // its row, plus one
	entry    store.FunctionRef
	hasEntry bool
}

type methodFunction struct {
	method methodSlot
	entry  store.FunctionRef
}

type functionName struct {
	method    methodSlot
	offset    uint64
	signature string
}

// newFunctionFinder first gives the sum its own copy of what it shares.
func newFunctionFinder(q *query, s *functionSums) *functionFinder {
	f := newFrames(q.Snapshot, len(q.viewers) > 0)
	room := len(s.rows) + len(s.rows)/16
	if room == 0 && !q.sparse && !q.selectsTasks() && q.stackVerdicts == nil { // most methods may then have a row
		room = min(f.methodCount(), q.Stacks.Len())
	}
	s.weights, s.rows, s.methods = copyOf(s.weights, room), copyOf(s.rows, room), copyOf(s.methods, room)
	s.rowOf, s.unlikeRow = extended(s.rowOf, q.Locations.Len()), extended(s.unlikeRow, f.methodCount())
	r := &functionFinder{s, f, make([]firstFunction, len(s.unlikeRow)), map[methodFunction]int32{}, map[functionName]int32{}}
	for i, method := range s.methods {
		if first := &r.firsts[method]; first.after == 0 {
			first.after = int32(i + 1)
		} else {
			r.byName[functionName{method, s.rows[i].Offset, s.rows[i].Signature}] = int32(i)
		}
	}
	return r
}

func copyOf[T any](list []T, room int) []T { return append(make([]T, 0, room), list...) }

// extended returns a copy of a list that has at least so many entries.
func extended[T any](list []T, length int) []T {
	longer := make([]T, max(length, len(list)))
	copy(longer, list)
	return longer
}

// addLocation returns the row of a location that has samples.
func (r *functionFinder) addLocation(id store.LocationID) int32 {
	f, l := r.frames, r.frames.Locations.At(id)
	method, _ := f.shownAs(l, f.Frames.At(l.Physical()).Method)
	innermost, _ := f.shownAs(l, f.Frames.At(f.innermost(l)).Method)
	row := r.row(method.method(), l)
	if r.rowOf[id] = row + 1; r.rows[row].Offset != 0 {
		r.unlikeRow[f.slotOf(innermost.method())] = true
	} else if innermost != method {
		r.unlikeRow[f.slotOf(innermost.method())], r.unlikeRow[f.slotOf(method.method())] = true, true
	}
	return row
}

func (r *functionFinder) row(id store.MethodID, l *store.LocationEntry) int32 {
	key := methodFunction{r.frames.slotOf(id), r.frames.Frames.At(l.Physical()).Function}
	first := &r.firsts[key.method]
	if first.hasEntry && first.entry == key.entry {
		return first.after - 1
	} else if i, known := r.byEntry[key]; known {
		return i
	}
	row := r.describe(id, l)
	if first.after == 0 {
		first.after = r.add(key.method, row) + 1
	}
	i, name := first.after-1, functionName{key.method, row.Offset, row.Signature}
	if like := &r.rows[i]; row.Offset != like.Offset || row.Signature != like.Signature {
		var known bool
		if i, known = r.byName[name]; !known {
			i = r.add(key.method, row)
			r.byName[name] = i
		}
	} else if !first.hasEntry {
		first.entry, first.hasEntry = key.entry, true
		return i
	}
	r.byEntry[key] = i
	return i
}

func (r *functionFinder) add(method methodSlot, row FunctionRow) int32 {
	r.weights, r.rows, r.methods = append(r.weights, Weight{}), append(r.rows, row), append(r.methods, method)
	if row.Signature != row.Method { // otherwise it is the store's own text
		r.signatureBytes += len(row.Signature)
	}
	return int32(len(r.rows) - 1)
}

func (r *functionFinder) describe(id store.MethodID, l *store.LocationEntry) FunctionRow {
	f := r.frames
	image, method := f.names(id)
	row := FunctionRow{Image: image, Method: method, Signature: method, Other: id == f.other.method()}
	if frame := f.Frames.At(l.Physical()); id == frame.Method { // it is not hidden
		row.Offset, row.Signature = f.Offset(l), f.Signature(frame)
	}
	return row
}
