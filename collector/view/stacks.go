package view

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/store"
)

// lookalikes finds the stacks that spell the same, without keeping their spellings.
type lookalikes[Step ~uint32] struct {
	spell        func(store.StackID, []Step) []Step
	byHash       map[uint64]store.StackID
	steps, other []Step
}

// first returns the first stack asked about that spells as this one does.
func (l *lookalikes[Step]) first(stack store.StackID) store.StackID {
	l.steps = l.spell(stack, l.steps)
	var hash uint64
	for _, step := range l.steps {
		hash = store.Mix(hash, uint64(step))
	}
	for ; ; hash++ {
		earlier, ok := l.byHash[hash]
		if !ok {
			l.byHash[hash] = stack
			return stack
		}
		if l.other = l.spell(earlier, l.other); slices.Equal(l.steps, l.other) {
			return earlier
		}
	}
}

// Stacks yields each distinct list of frames. Two may differ only in an image or a tier.
func (v View) Stacks() iter.Seq[Stack] {
	return func(yield func(Stack) bool) {
		q := v.query()
		f, stacks := q.frames(), q.byStack()
		alike := lookalikes[frameCode]{spell: f.walk, byHash: make(map[uint64]store.StackID, len(stacks.order))}
		stacks.order = slices.DeleteFunc(stacks.order, func(stack store.StackID) bool {
			first := alike.first(stack)
			if first != stack {
				stacks.weights[first].add(stacks.weights[stack])
			}
			return first != stack
		})
		named := make([]struct{ image, method string }, f.methodCount())
		var (
			codes  []frameCode
			frames []Frame
		)
		for stack, weight := range stacks.all {
			codes = f.walk(stack, codes)
			frames = slices.Grow(frames[:0], len(codes))[:len(codes)]
			for i, code := range codes {
				names := &named[code.method()]
				if names.method == "" {
					names.image, names.method = f.names(code.method())
				}
				frames[len(codes)-1-i] = Frame{names.method, names.image, code.tier()}
			}
			if !yield(Stack{weight, frames}) {
				return
			}
		}
	}
}

// Traces yields the samples with all that is known of them, except their time and CPU.
func (v View) Traces() iter.Seq[Trace] {
	return func(yield func(Trace) bool) {
		q := v.query()
		f := q.frames()
		var (
			steps  []step
			frames []TraceFrame
		)
		groups := q.byTaskAndStack()
		for i, group := range groups {
			if i == 0 || group.stack != groups[i-1].stack {
				steps, frames = f.steps(group.stack, steps), frames[:0]
				for _, step := range slices.Backward(steps) {
					frames = f.appendTraceFrames(frames, step)
				}
			}
			task := q.Tasks.At(group.task)
			p := q.process(task.Process)
			if !yield(Trace{group.Weight, p.PID, task.TID, q.text(p.Name), q.text(task.Thread), q.text(task.Cgroup), frames}) {
				return
			}
		}
	}
}

type taskAndStack struct {
	Weight
	task  store.TaskID
	stack store.StackID
}

func (q *query) byTaskAndStack() []taskAndStack {
	var groups grouping[uint64, taskAndStack]
	// Stacks that differ only in hidden frames must not show as several traces.
	alike := lookalikes[step]{spell: q.frames().steps, byHash: make(map[uint64]store.StackID)}
	firsts := make([]store.StackID, q.Snapshot.Stacks.Len()) // id+1
	q.scan(func(row *store.Row, _ bool) {
		stack := row.Stack
		if q.frames().hideKernel {
			if firsts[stack] == 0 {
				firsts[stack] = alike.first(stack) + 1
			}
			stack = firsts[stack] - 1
		}
		groups.row(uint64(row.Task)<<32|uint64(stack), taskAndStack{task: row.Task, stack: stack}).add(weightOf(row))
	})
	slices.SortFunc(groups.rows, func(a, b taskAndStack) int { return cmp.Compare(a.stack, b.stack) })
	return groups.rows
}

// step is a location, or a marker, whose ids follow those of the locations.
type step uint32

// steps is walk for traces, which tell addresses apart.
func (f *frames) steps(stack store.StackID, buffer []step) []step {
	marker := step(f.Locations.Len())
	steps, id := buffer[:0], f.Stacks.At(stack).Node
	for ; !id.IsRoot(); id = f.Nodes.At(id).Parent {
		if location := f.Nodes.At(id).Location; f.site(location).innermost != f.kernel {
			steps = append(steps, step(location))
		} else if len(steps) == 0 || steps[len(steps)-1] != marker+kernelMarker {
			steps = append(steps, marker+kernelMarker)
		}
	}
	switch id {
	case store.TruncatedRoot:
		steps = append(steps, marker+truncatedMarker)
	case store.OtherRoot:
		steps = append(steps, marker+otherMarker)
	}
	return steps
}

func (f *frames) appendTraceFrames(frames []TraceFrame, s step) []TraceFrame {
	if marker := int(s) - f.Locations.Len(); marker >= 0 {
		code := [markers]frameCode{f.truncated, f.other, f.kernel}[marker]
		image, method := f.names(code.method())
		return append(frames, TraceFrame{Method: method, Image: image, Tier: code.tier()})
	}
	l := f.Locations.At(store.LocationID(s))
	buildID, hash := f.Texts.At(l.BuildID), ""
	if strings.HasPrefix(buildID, "hash:") {
		buildID, hash = "", buildID
	}
	for outer := range l.Physical() - f.innermost(l) + 1 {
		frame := f.Frames.At(l.Physical() - outer)
		image, method := f.names(frame.Method)
		frames = append(frames, TraceFrame{method, image, l.Tier, f.Texts.At(frame.File), frame.Line, l.Address, buildID, hash, outer > 0})
	}
	return frames
}
