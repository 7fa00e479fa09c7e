package view

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/collector/internal/store"
)

// CallWalk is the calls of a [CallTree], merged only as they are visited. It takes a byte or two a call, and is not for
// concurrent use.
type CallWalk struct {
	Frames    []Frame // in order of method, image and tier
	MostCalls int     // that a walk can visit
	MostEnds  int     // likewise of the stacks that end in them
	Stacks    int     // the stacks of all its views have distinct numbers below this one

	sources []walkSource    // by view
	used    []owncode.Frame // those of each view in turn, as they were before they were relabelled
	origins []int32         // in used, by frame
}

// CallWalk returns the stacks of v, and then those of the others. Frames are told apart by what relabel makes of them,
// or as they are if it is nil.
func (v View) CallWalk(relabel func(Frame) Frame, others ...View) *CallWalk {
	w := &CallWalk{MostCalls: 1}
	var shown []*walkFrame // by used
	for _, v := range append([]View{v}, others...) {
		q := v.query()
		source := walkSource{trie: q.trie(), query: q, firstStack: int32(w.Stacks)}
		calls := source.spell(q.frames(), &w.used)
		for i := range source.shown {
			shown = append(shown, &source.shown[i])
		}
		w.sources = append(w.sources, source)
		w.Stacks, w.MostCalls, w.MostEnds = w.Stacks+len(source.segments), w.MostCalls+calls, w.MostEnds+source.stacks
	}
	frames, order := make([]Frame, len(w.used)), make([]int32, len(w.used))
	for i, u := range w.used {
		if frames[i], order[i] = (Frame{u.Method, u.Image, u.Tier}), int32(i); relabel != nil {
			frames[i] = relabel(frames[i])
		}
	}
	slices.SortFunc(order, func(a, b int32) int {
		x, y := &frames[a], &frames[b]
		if order := strings.Compare(x.Method, y.Method); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(x.Image, y.Image), cmp.Compare(x.Tier, y.Tier), cmp.Compare(a, b))
	})
	w.Frames, w.origins = make([]Frame, 0, len(frames)), make([]int32, 0, len(frames))
	for _, i := range order {
		if last := len(w.Frames) - 1; last < 0 || w.Frames[last] != frames[i] {
			w.Frames, w.origins = append(w.Frames, frames[i]), append(w.origins, i)
		} else if w.used[w.origins[last]].File == "" {
			w.origins[last] = i
		}
		*shown[i] = walkFrame{int32(len(w.Frames) - 1), w.used[i].Tier}
	}
	return w
}

// IsLibrary reports whether a frame is of the kernel, a runtime, a library or an installed package.
func (w *CallWalk) IsLibrary(frame int32) bool { return owncode.IsLibrary(w.used[w.origins[frame]]) }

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
		more := true
		q.scanRuns(func(rows []store.Row, _ bool) {
			for i := 0; more && i < len(rows); i++ {
				more = yield(TaskStack{weightOf(&rows[i]), positions[rows[i].Task], numbers[rows[i].Stack]})
			}
		})
	}
}
