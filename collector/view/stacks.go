package view

import (
	"cmp"
	"iter"
	"math"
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
		last := store.StackID(math.MaxUint32)
		for group := range q.byTaskAndStack {
			same := group.stack == last
			if last = group.stack; !same {
				steps, frames = f.steps(group.stack, steps), frames[:0]
				for _, step := range slices.Backward(steps) {
					frames = f.appendTraceFrames(frames, step)
				}
			}
			task := q.Tasks.At(group.task)
			p := q.process(task.Process)
			labels = q.Labels(task)
			if !yield(Trace{group.Weight, p.PID, max(task.TID, 0), q.text(p.Name), labels[label.Thread], labels[label.Cgroup], frames, same, labels[:], len(v.cuts) > 0}) {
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

// byTaskAndStack yields the groups in order of stack. There can be as many as rows, so it holds those of a range of
// stacks at a time, and scans again for the next.
func (q *query) byTaskAndStack(yield func(taskAndStack) bool) {
	const mostScans, fewRows = 16, 1 << 16
	shownAs, rowsOf := q.stacksShown()
	rowsPerScan := max((q.History.Len()+q.Totals.Len())/mostScans, fewRows)
	groups := grouping[uint64, taskAndStack]{at: make(map[uint64]int)}
	for from, to := store.StackID(0), store.StackID(0); int(from) < len(rowsOf); from = to {
		rows := 0
		for ; int(to) < len(rowsOf) && rows < rowsPerScan; to++ {
			rows += int(rowsOf[to])
		}
		if rows == 0 {
			return
		}
		groups.rows = groups.rows[:0]
		clear(groups.at)
		q.scanRuns(func(rows []store.Row, _ bool) {
			for i := range rows {
				row, stack := &rows[i], rows[i].Stack
				if shownAs != nil {
					stack = shownAs[stack]
				}
				if from <= stack && stack < to {
					groups.row(uint64(row.Task)<<32|uint64(stack), taskAndStack{task: row.Task, stack: stack}).add(weightOf(row))
				}
			}
		})
		slices.SortFunc(groups.rows, func(a, b taskAndStack) int { return cmp.Compare(a.stack, b.stack) })
		for _, group := range groups.rows {
			if !yield(group) {
				return
			}
		}
	}
}

// stacksShown counts the rows of each stack. Stacks that differ only in hidden or dropped frames must not show as several
// traces, so if there may be any it also says which stack stands for each.
func (q *query) stacksShown() (shownAs []store.StackID, rowsOf []uint32) {
	rowsOf = make([]uint32, q.Stacks.Len())
	q.scan(func(row *store.Row, _ bool) { rowsOf[row.Stack]++ })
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
