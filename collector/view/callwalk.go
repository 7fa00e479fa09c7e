package view

import (
	"cmp"
	"encoding/binary"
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
	origins []owncode.Frame // by frame, as it was before it was relabelled
}

// walkSource is one view of a walk. The number of a stack is the position of its last segment, after firstStack.
type walkSource struct {
	*trie
	query      *query
	firstStack int32
	words      []byte   // the frames of all segments, outermost first, as varints that are positions in shown
	wordsFrom  []uint32 // by segment, and then the end
	shown      []walkFrame
}

// walkFrame is a position in Frames, and the tier that the frame had before it was relabelled.
type walkFrame struct {
	frame int32
	tier  Tier
}

// CallWalk returns the stacks of v, and then those of the others. Frames are told apart by what relabel makes of them,
// or as they are if it is nil.
func (v View) CallWalk(relabel func(Frame) Frame, others ...View) *CallWalk {
	w := &CallWalk{MostCalls: 1}
	var (
		used  []owncode.Frame
		shown []*walkFrame // by those
	)
	for _, v := range append([]View{v}, others...) {
		q := v.query()
		source := walkSource{trie: q.trie(), query: q, firstStack: int32(w.Stacks)}
		frames, calls := source.spell(q.frames())
		for i := range frames {
			shown = append(shown, &source.shown[i])
		}
		used, w.sources = append(used, frames...), append(w.sources, source)
		w.Stacks, w.MostCalls, w.MostEnds = w.Stacks+len(source.segments), w.MostCalls+calls, w.MostEnds+source.stacks
	}
	frames, order := make([]Frame, len(used)), make([]int32, len(used))
	for i, u := range used {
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
	w.Frames, w.origins = make([]Frame, 0, len(used)), make([]owncode.Frame, 0, len(used))
	for _, i := range order {
		if last := len(w.Frames) - 1; last < 0 || w.Frames[last] != frames[i] {
			w.Frames, w.origins = append(w.Frames, frames[i]), append(w.origins, used[i])
		} else if w.origins[last].File == "" {
			w.origins[last] = used[i]
		}
		*shown[i] = walkFrame{int32(len(w.Frames) - 1), used[i].Tier}
	}
	return w
}

// spell writes the words, and returns their frames and their number. It leaves shown for its caller to fill.
func (s *walkSource) spell(f *frames) (used []owncode.Frame, words int) {
	wordOf := make([]uint32, f.methodCount()<<tierBits) // by code, plus one
	used = make([]owncode.Frame, 0, min(f.methodCount(), s.nodes))
	var hasFile []bool
	use := func(code frameCode) (word uint32) {
		if wordOf[code] == 0 {
			image, method := f.names(code.method())
			used = append(used, owncode.Frame{Image: image, Method: method, Tier: code.tier()})
			wordOf[code], hasFile = uint32(len(used)), append(hasFile, false)
		}
		return wordOf[code] - 1
	}
	useAt := func(code frameCode, frame store.FrameID) {
		if word := use(code); !hasFile[word] {
			used[word].File = f.Texts.At(f.Frames.At(frame).File)
			hasFile[word] = used[word].File != ""
		}
	}
	markers := map[int32]frameCode{s.roots[truncatedRoot]: f.truncated, s.roots[otherRoot]: f.other}
	for _, root := range s.roots[truncatedRoot:] {
		if s.total(root) != (Weight{}) {
			use(markers[root])
			words++
		}
	}
	for id, nodes := range s.nodesByLocation(f) {
		if id := store.LocationID(id); nodes > 0 {
			at, first := f.site(id), f.innermost(f.Locations.At(id))
			useAt(at.innermost, first)
			for i, code := range f.outer(at) {
				useAt(code, first+store.FrameID(i+1))
			}
			words += int(nodes) * (1 + len(f.outer(at)))
		}
	}
	s.words = make([]byte, 0, words*len(binary.AppendUvarint(nil, uint64(len(used)))))
	s.wordsFrom, s.shown = make([]uint32, len(s.segments)), make([]walkFrame, len(used))
	write := func(code frameCode) { s.words = binary.AppendUvarint(s.words, uint64(wordOf[code]-1)) }
	for i, sites := range s.sites(f) {
		if len(sites) == 0 && i != s.roots[wholeRoot] && s.total(i) != (Weight{}) {
			write(markers[i])
		}
		for n, at := range sites {
			if at.innermost == f.kernel && f.isCalledByKernel(s.segments[i].from+store.NodeID(n)) { // a hidden kernel is one frame
				continue
			}
			for _, code := range slices.Backward(f.outer(at)) {
				write(code)
			}
			write(at.innermost)
		}
		s.wordsFrom[i+1] = uint32(len(s.words))
	}
	return used, words
}

func (t *trie) nodesByLocation(f *frames) []uint32 {
	f.expect(t.nodes)
	counts := make([]uint32, f.Locations.Len())
	for _, i := range t.places {
		for id, to := t.segments[i].from, t.segments[i].to; id < to; id++ {
			counts[f.Nodes.At(id).Location]++
		}
	}
	return counts
}

func (f *frames) isCalledByKernel(id store.NodeID) bool {
	parent := f.Nodes.At(id).Parent
	return !parent.IsRoot() && f.site(f.Nodes.At(parent).Location).innermost == f.kernel
}

// IsLibrary reports whether a frame is of the kernel, a runtime, a library or an installed package.
func (w *CallWalk) IsLibrary(frame int32) bool { return owncode.IsLibrary(w.origins[frame]) }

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
