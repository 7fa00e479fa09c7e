package view

import (
	"iter"
	"math/bits"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/collector/internal/store"
)

// DetailedCallTree is a CallTree that still knows what merging its stacks has dropped: the tiers of each call, whose
// code each frame is, and which thread took each sample. It is not for concurrent use.
type DetailedCallTree struct {
	CallTree
	sources []treeSource    // by view
	origins []owncode.Frame // by frame, as it was before it was relabelled
	votes   []tierVote      // by call; nil if no frame has several tiers
}

// Task is the samples of one thread under one name. PID and TID are 0 once folded away.
type Task struct {
	Weight
	PID, TID        int32
	Program, Thread string
}

// TaskStack is some samples of one task and stack. It holds positions in its view's tasks and Stacks.
type TaskStack struct {
	Weight
	Task, Stack int32
}

// DetailedCallTree is like [View.CallTree].
func (v View) DetailedCallTree(relabel func(Frame) Frame, others ...View) DetailedCallTree {
	var t DetailedCallTree
	t.CallTree, t.sources = v.callTree(relabel, others)
	t.origins = make([]owncode.Frame, len(t.Frames))
	tiers, mixed := make([]uint8, len(t.Frames)), false
	for _, source := range t.sources {
		for code, frame := range source.frameOf {
			if code := frameCode(code); frame != 0 {
				image, method := source.frames().names(code.method())
				t.origins[frame-1] = owncode.Frame{Image: image, Method: method, Tier: code.tier()}
				tiers[frame-1] |= 1 << code.tier()
				mixed = mixed || bits.OnesCount8(tiers[frame-1]) > 1
			}
		}
	}
	if mixed {
		t.votes = make([]tierVote, len(t.Calls))
	}
	for _, source := range t.sources {
		t.findFiles(source)
		if mixed {
			t.voteOnTiers(source)
		}
	}
	return t
}

func (t *DetailedCallTree) findFiles(source treeSource) {
	f := source.frames()
	for id := range store.LocationID(f.Locations.Len()) {
		s, first := f.site(id), f.innermost(f.Locations.At(id))
		note := func(code frameCode, at store.FrameID) {
			if frame := source.frameOf[code]; frame != 0 && t.origins[frame-1].File == "" {
				t.origins[frame-1].File = f.Texts.At(f.Frames.At(at).File)
			}
		}
		note(s.innermost, first)
		for i, code := range f.outer(s) {
			note(code, first+store.FrameID(i+1))
		}
	}
}

// tierVote finds the tier that has most of a call's value, by Boyer and Moore's majority vote.
type tierVote struct {
	lead  float32
	tier  Tier
	tiers uint8 // a bit for each that was seen
}

func (v *tierVote) add(tier Tier, value float32) {
	switch v.tiers |= 1 << tier; {
	case tier == v.tier:
		v.lead += value
	case value >= v.lead:
		v.tier, v.lead = tier, value-v.lead
	default:
		v.lead -= value
	}
}

func (t *DetailedCallTree) voteOnTiers(source treeSource) {
	f, values := source.frames(), make([]float32, len(source.callOf))
	for stack, weight := range source.stacks.all {
		values[f.Stacks.At(stack).Node] += float32(weight.Value)
	}
	for id := store.NodeID(len(values)) - 1; !id.IsRoot(); id-- {
		call := source.callOf[id]
		if call == 0 {
			continue
		}
		node := f.Nodes.At(id)
		if !node.Parent.IsRoot() {
			values[node.Parent] += values[id]
		}
		s := f.site(node.Location)
		for range 1 + len(f.outer(s)) {
			t.votes[call].add(s.innermost.tier(), values[id])
			call = t.Calls[call].Caller
		}
	}
}

// Tier returns a tier in which a call ran, and whether it ran in others too. If one has over half of the call's value,
// it is that one.
func (t DetailedCallTree) Tier(call int32) (tier Tier, mixed bool) {
	if t.votes == nil || t.votes[call].tiers == 0 {
		return t.origins[t.Calls[call].Frame].Tier, false
	}
	return t.votes[call].tier, bits.OnesCount8(t.votes[call].tiers) > 1
}

// IsLibrary reports whether a frame is of the kernel, a runtime, a library or an installed package.
func (t DetailedCallTree) IsLibrary(frame int32) bool { return owncode.IsLibrary(t.origins[frame]) }

// Tasks returns the tasks of one of the tree's views. It also yields that view's samples, in many small parts.
func (t DetailedCallTree) Tasks(view int) ([]Task, iter.Seq[TaskStack]) {
	q := t.sources[view]
	var tasks []Task
	positions := make([]int32, q.Tasks.Len())
	for id, weight := range q.byTask().all {
		entry := q.Tasks.At(id)
		p := q.process(entry.Process)
		task := Task{weight, p.PID, max(entry.TID, 0), q.text(p.Name), q.text(entry.Labels[label.Thread])}
		if p.Merged > 0 {
			task.PID = 0
		}
		positions[id], tasks = int32(len(tasks)), append(tasks, task)
	}
	return tasks, func(yield func(TaskStack) bool) {
		stacks := make([]int32, q.Stacks.Len())
		for i, stack := range q.stacks.order {
			stacks[stack] = int32(i)
		}
		more := true
		q.scanRuns(func(rows []store.Row, _ bool) {
			for i := 0; more && i < len(rows); i++ {
				more = yield(TaskStack{weightOf(&rows[i]), positions[rows[i].Task], stacks[rows[i].Stack]})
			}
		})
	}
}
