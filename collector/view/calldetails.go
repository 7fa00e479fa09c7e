package view

import "iter"

// DetailedCallTree is a CallTree that still knows what merging its stacks has dropped: the tiers of each call, whose
// code each frame is, and which thread took each sample. It is not for concurrent use.
type DetailedCallTree struct {
	CallTree
	walk      *CallWalk
	tiers     []callTier // by call
	positions []int32    // in a view's Stacks, by the walk's number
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
	w := v.CallWalk(relabel, others...)
	t := DetailedCallTree{
		CallTree{w.Frames, make([]Call, 0, w.MostCalls), make([][]StackEnd, len(w.sources))},
		w, make([]callTier, 0, w.MostCalls), make([]int32, w.Stacks),
	}
	path, ends := []int32{-1}, make([]StackEnd, w.Stacks)
	for visit := range w.All {
		call := int32(len(t.Calls))
		t.Calls, t.tiers = append(t.Calls, Call{path[visit.Depth], visit.Frame}), append(t.tiers, callTier{visit.Tier, visit.Mixed})
		path = append(path[:visit.Depth+1], call)
		for _, end := range visit.Ends {
			ends[end.Number] = StackEnd{end.Weight, call}
		}
	}
	for view, source := range w.sources {
		for _, segment := range source.places {
			if number := source.firstStack + segment; ends[number].Call != 0 {
				t.positions[number], t.Stacks[view] = int32(len(t.Stacks[view])), append(t.Stacks[view], ends[number])
			}
		}
	}
	return t
}

type callTier struct {
	tier  Tier
	mixed bool
}

// Tier returns a tier in which a call ran, and whether it ran in others too. If one has over half of the call's value,
// it is that one.
func (t DetailedCallTree) Tier(call int32) (tier Tier, mixed bool) {
	return t.tiers[call].tier, t.tiers[call].mixed
}

// IsLibrary reports whether a frame is of the kernel, a runtime, a library or an installed package.
func (t DetailedCallTree) IsLibrary(frame int32) bool { return t.walk.IsLibrary(frame) }

// Tasks returns the tasks of one of the tree's views. It also yields that view's samples, in many small parts.
func (t DetailedCallTree) Tasks(view int) ([]Task, iter.Seq[TaskStack]) {
	tasks, parts := t.walk.Tasks(view)
	return tasks, func(yield func(TaskStack) bool) {
		for part := range parts {
			if part.Stack = t.positions[part.Stack]; !yield(part) {
				return
			}
		}
	}
}
