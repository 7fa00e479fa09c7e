package view

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/collector/internal/store"
)

// CallWalk is the calls of a [CallTree], merged only as they are visited. It takes no memory for each call, and is not for
// concurrent use.
type CallWalk struct {
	Frames    []Frame // in order of method, image and tier
	MostCalls int     // that a walk can visit
	MostEnds  int     // likewise of the stacks that end in them
	Stacks    int     // the stacks of all its views have distinct numbers below this one

	sources []walkSource  // by view
	origins []frameOrigin // by frame
}

// CallWalk returns the stacks of v, and then those of the others. Frames are told apart by what relabel makes of them,
// or as they are if it is nil.
func (v View) CallWalk(relabel func(Frame) Frame, others ...View) *CallWalk {
	w := &CallWalk{MostCalls: 1}
	var origins []frameOrigin
	for view, v := range append([]View{v}, others...) {
		q := v.query()
		source := walkSource{trie: q.trie(), query: q, frames: q.frames(), firstStack: int32(w.Stacks)}
		origins = slices.Grow(origins, min(source.nodes, source.frames.methodCount()))
		calls := source.addOrigins(int32(view), &origins)
		w.sources = append(w.sources, source)
		w.Stacks, w.MostCalls, w.MostEnds = w.Stacks+len(source.segments), w.MostCalls+calls, w.MostEnds+source.stacks
	}
	sorted := framesByName{make([]Frame, len(origins)), make([]int32, len(origins))}
	for i, origin := range origins {
		f := w.describe(origin)
		if sorted.frames[i], sorted.origins[i] = (Frame{f.Method, f.Image, f.Tier}), int32(i); relabel != nil {
			sorted.frames[i] = relabel(sorted.frames[i])
		}
	}
	sort.Sort(&sorted)
	w.Frames, w.origins = sorted.frames[:0], make([]frameOrigin, 0, len(origins))
	for i, frame := range sorted.frames {
		origin := origins[sorted.origins[i]]
		if last := len(w.Frames) - 1; last < 0 || w.Frames[last] != frame {
			w.Frames, w.origins = append(w.Frames, frame), append(w.origins, origin)
		} else if !w.origins[last].hasFile {
			w.origins[last] = origin
		}
		*w.sources[origin.view].number(origin.code) = int32(len(w.Frames) - 1)
	}
	return w
}

// framesByName sorts frames where they are, together with the positions of their origins.
type framesByName struct {
	frames  []Frame
	origins []int32
}

func (s *framesByName) Len() int { return len(s.frames) }

func (s *framesByName) Swap(a, b int) {
	s.frames[a], s.frames[b], s.origins[a], s.origins[b] = s.frames[b], s.frames[a], s.origins[b], s.origins[a]
}

func (s *framesByName) Less(a, b int) bool {
	x, y := &s.frames[a], &s.frames[b]
	if order := strings.Compare(x.Method, y.Method); order != 0 {
		return order < 0
	}
	return cmp.Or(strings.Compare(x.Image, y.Image), cmp.Compare(x.Tier, y.Tier), cmp.Compare(s.origins[a], s.origins[b])) < 0
}

func (w *CallWalk) describe(origin frameOrigin) owncode.Frame {
	f, frame := w.sources[origin.view].frames, owncode.Frame{Tier: origin.code.tier()}
	if frame.Image, frame.Method = f.names(origin.code.method()); origin.hasFile {
		frame.File = f.Texts.At(origin.file)
	}
	return frame
}

// IsLibrary reports whether a frame is of the kernel, a runtime, a library or an installed package.
func (w *CallWalk) IsLibrary(frame int32) bool {
	return owncode.IsLibrary(w.describe(w.origins[frame]))
}

// Tasks returns the tasks of one of the views. It also yields that view's samples, in many small parts, each with the
// number of its stack.
func (w *CallWalk) Tasks(view int) ([]Task, iter.Seq[TaskStack]) {
	source := &w.sources[view]
	q := source.query
	var tasks []Task
	positions := make([]int32, q.Tasks.Len())
	for id, weight := range q.byThread().all {
		entry := q.Tasks.At(id)
		p := q.process(entry.Process)
		task := Task{weight, p.PID, max(entry.TID, 0), q.text(p.Name), q.text(entry.Labels[label.Thread])}
		if p.Merged > 0 {
			task.PID = 0
		}
		positions[id], tasks = int32(len(tasks)), append(tasks, task)
	}
	return tasks, func(yield func(TaskStack) bool) {
		numbers := make([]int32, q.Stacks.Len())
		for id := range numbers {
			if node := q.Stacks.At(store.StackID(id)).Node; source.lasts.has(node) {
				numbers[id] = source.firstStack + source.segmentOf(node)
			}
		}
		var stacks []int32
		more := true
		q.scanRuns(func(rows []store.Row, _ bool) {
			stacks = stacks[:0]
			for i := range rows { // in a pass of its own, so that cache misses overlap
				stacks = append(stacks, numbers[rows[i].Stack])
			}
			for i := 0; more && i < len(rows); i++ {
				more = yield(TaskStack{weightOf(&rows[i]), positions[rows[i].Task], stacks[i]})
			}
		})
	}
}
