package view

import (
	"iter"
	"slices"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// stackDeduplicator finds the stacks that show the same frames. It keeps only a hash of each.
type stackDeduplicator struct {
	stepsOf      func(store.StackID, []step) []step
	byHash       map[uint64]store.StackID
	steps, other []step
}

// first returns the earliest stack given to it that shows the same frames as this one.
func (l *stackDeduplicator) first(stack store.StackID) store.StackID {
	l.steps = l.stepsOf(stack, l.steps)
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
		if l.other = l.stepsOf(earlier, l.other); slices.Equal(l.steps, l.other) {
			return earlier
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
			labels label.Values
		)
		for stack, tasks := range q.byStackAndTask(func(id store.TaskID) uint32 { return uint32(id) }) {
			steps, frames = f.steps(stack, steps), frames[:0]
			for _, step := range slices.Backward(steps) {
				frames = f.appendTraceFrames(frames, step)
			}
			for i, task := range tasks {
				trace := q.traceOf(store.TaskID(task.Number), &labels)
				if trace.Weight, trace.Frames, trace.SameFrames = task.Weight, frames, i > 0; !yield(trace) {
					return
				}
			}
		}
	}
}

// traceOf returns what a task's traces have in common.
func (q *query) traceOf(id store.TaskID, labels *label.Values) Trace {
	task := q.Tasks.At(id)
	p := q.process(task.Process)
	*labels = q.Labels(task)
	return Trace{
		PID: p.PID, TID: max(task.TID, 0), Process: q.text(p.Name), Thread: labels[label.Thread], Cgroup: labels[label.Cgroup],
		Labels: labels[:], Cut: len(q.cuts) > 0,
	}
}

// NumberedTask is some samples of the tasks that have one number.
type NumberedTask struct {
	Weight
	Number uint32
}

// NumberedTraces is Traces for a format that lists each location once. It yields each stack as the numbers of its
// locations, innermost first, with its samples by task. It reuses both slices.
//
// The caller does the numbering, and is asked once about each location and task. It gets a location as its frames,
// outermost first, and a task as a trace with no weight or frames. Tasks with one number are added up; numbers should
// be small.
func (v View) NumberedTraces(location func([]TraceFrame) uint32, task func(Trace) uint32) iter.Seq2[[]uint32, []NumberedTask] {
	return func(yield func([]uint32, []NumberedTask) bool) {
		q := v.query()
		f := q.frames()
		var (
			numbers   = make([]uint32, q.Locations.Len()+markers) // by step, plus one
			steps     []step
			frames    []TraceFrame
			locations []uint32
			labels    label.Values
		)
		for stack, tasks := range q.byStackAndTask(func(id store.TaskID) uint32 { return task(q.traceOf(id, &labels)) }) {
			steps, locations = f.steps(stack, steps), locations[:0]
			for _, step := range steps {
				if numbers[step] == 0 {
					frames = f.appendTraceFrames(frames[:0], step)
					numbers[step] = location(frames) + 1
				}
				locations = append(locations, numbers[step]-1)
			}
			if !yield(locations, tasks) {
				return
			}
		}
	}
}

// byStackAndTask yields the stacks in order, each with its samples by the numbers of their tasks. There can be as many
// pairs as rows, so it holds those of a range of stacks at a time, and scans again for the next.
func (q *query) byStackAndTask(number func(store.TaskID) uint32) iter.Seq2[store.StackID, []NumberedTask] {
	return func(yield func(store.StackID, []NumberedTask) bool) {
		const mostScans, fewRows = 6, 1 << 14
		numbers, count := make([]uint32, q.Tasks.Len()), uint32(0)
		for _, id := range q.byThread().order {
			numbers[id] = number(id)
			count = max(count, numbers[id]+1)
		}
		shownAs, rowsOf := q.stacksShown()
		// A stack has a slot for each of its rows or, if that is no fewer, for each number.
		allSlots := 0
		for _, rows := range rowsOf {
			allSlots += int(min(rows, count))
		}
		var (
			slots = make([]NumberedTask, min(allSlots, max(allSlots/mostScans, fewRows)+int(count)))
			next  = make([]uint32, len(rowsOf)) // a position in slots
			sums  = newTally[uint32](int(count))
			tasks []NumberedTask
		)
		for from, to := store.StackID(0), store.StackID(0); int(from) < len(rowsOf); from = to {
			for used := uint32(0); int(to) < len(rowsOf) && int(used+min(rowsOf[to], count)) <= len(slots); to++ {
				next[to], used = used, used+min(rowsOf[to], count)
			}
			clear(slots)
			q.scanRuns(func(rows []store.Row, _ bool) {
				for i := range rows {
					stack := rows[i].Stack
					if shownAs != nil {
						stack = shownAs[stack]
					}
					if stack-from >= to-from { // or below from, as it wraps round
						continue
					}
					slot, number := next[stack], numbers[rows[i].Task]
					if rowsOf[stack] >= count {
						slot += number
					} else {
						next[stack]++
					}
					slots[slot].add(weightOf(&rows[i]))
					slots[slot].Number = number
				}
			})
			for stack, rest := from, slots; stack < to; stack++ {
				own := min(rowsOf[stack], count)
				for _, slot := range rest[:own] {
					if slot.Weight != (Weight{}) {
						sums.add(slot.Number, slot.Weight)
					}
				}
				rest, tasks = rest[own:], tasks[:0]
				for number, weight := range sums.all {
					tasks = append(tasks, NumberedTask{weight, number})
				}
				if sums.reset(); len(tasks) > 0 && !yield(stack, tasks) {
					return
				}
			}
		}
	}
}

// stacksShown counts the rows of each stack. Stacks that differ only in hidden or dropped frames must not show as several
// traces, so if there may be any it also says which stack stands for each.
func (q *query) stacksShown() (shownAs []store.StackID, rowsOf []uint32) {
	rowsOf = make([]uint32, q.Stacks.Len())
	q.scanRuns(func(rows []store.Row, _ bool) {
		for i := range rows {
			rowsOf[rows[i].Stack]++
		}
	})
	if !q.frames().hideKernel && len(q.cuts) == 0 {
		return nil, rowsOf
	}
	shownAs = make([]store.StackID, len(rowsOf))
	duplicates := stackDeduplicator{stepsOf: q.frames().steps, byHash: make(map[uint64]store.StackID)}
	for stack, rows := range rowsOf {
		if rows > 0 {
			shownAs[stack], rowsOf[stack] = duplicates.first(store.StackID(stack)), 0
			rowsOf[shownAs[stack]] += rows
		}
	}
	return shownAs, rowsOf
}

// step is a location, or a marker, whose ids follow those of the locations.
type step uint32

// steps is like walk, but gives locations rather than methods, since traces tell addresses apart.
func (f *frames) steps(stack store.StackID, buffer []step) []step {
	marker := step(f.Locations.Len())
	steps, id := buffer[:0], f.Stacks.At(stack).Node
	for ; !id.IsRoot(); id = f.Nodes.At(id).Parent {
		if location := f.Nodes.At(id).Location; !f.hideKernel || f.site(location).innermost != f.kernel {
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
		code := f.marker(marker)
		image, method := f.names(code.method())
		return append(frames, TraceFrame{Method: method, Image: image, Tier: code.tier()})
	}
	l := f.Locations.At(store.LocationID(s))
	buildID, hash := f.Texts.At(l.BuildID), ""
	if store.IsContentHash(buildID) {
		buildID, hash = "", store.ContentHash(buildID)
	}
	offset := f.Offset(l)
	for outer := range l.Physical() - f.innermost(l) + 1 {
		frame := f.Frames.At(l.Physical() - outer)
		image, method := f.names(frame.Method)
		declared := f.Declaration(frame)
		frames = append(frames, TraceFrame{
			method, image, l.Tier, f.Texts.At(frame.File), frame.Line, l.Address, buildID, hash, l.Digest, outer > 0,
			offset, declared.StartLine, declared.Symbol,
		})
		offset = 0
	}
	return frames
}
