package view

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// Summary counts the view's samples, and says what is missing from them.
func (v View) Summary() Summary {
	q := v.query()
	s := Summary{HistoryFrom: v.wallTime(q.historyFrom()), Since: v.wallTime(q.Since), End: v.wallTime(q.End), NoOffsets: q.NoFunctions}
	f := q.frames()
	hints := make(map[string]uint64)
	examine := func(leaf store.LocationID, weight Weight) {
		location := q.Locations.At(leaf)
		if location.Detail != store.Exact {
			s.Other += weight.Samples
		}
		switch _, method := f.names(f.site(leaf).innermost.method()); method {
		case UnknownName:
			s.Unknown += weight.Samples
		case ambiguousName:
			s.Ambiguous += weight.Samples
		}
		if hint := q.text(location.Hint); hint != "" && !f.hidden(location) {
			hints[hint] += weight.Samples
		}
	}
	tasks := newTally[store.TaskID](q.Tasks.Len())
	cut := make(map[store.StackID]uint64)
	leaves, incomplete := new(tally[store.LocationID]), []uint64(nil)
	if !q.sparse {
		leaves, incomplete = newTally[store.LocationID](q.Locations.Len()), q.incompleteStacks()
	}
	q.scanRuns(func(rows []store.Row, folded bool) {
		var run Weight
		for i := range rows {
			row := &rows[i]
			run.add(weightOf(row))
			tasks.weights[row.Task].add(weightOf(row))
			if row.Truncated() {
				s.Truncated += row.Count()
				cut[row.Stack] += row.Count()
			}
			if q.sparse {
				examine(q.Leaf(row.Stack), weightOf(row))
			} else if incomplete[row.Stack/64]&(1<<(row.Stack%64)) != 0 {
				leaves.add(q.Leaf(row.Stack), weightOf(row))
			}
		}
		for i := 0; q.withoutOwnFrame != nil && i < len(rows); i++ {
			if q.withoutOwnFrame[rows[i].Stack] {
				s.NotOwn += rows[i].Count()
			}
		}
		if s.add(run); folded {
			s.Folded += run.Samples
		}
	})
	s.Unseen = q.unseen
	for leaf, weight := range leaves.all {
		examine(leaf, weight)
	}
	for stack, samples := range cut {
		if hint := q.whyTruncated(stack); hint != "" {
			hints[hint] += samples
		}
	}
	processHints := make(map[string]uint64)
	for task, weight := range tasks.inOrder().all {
		if hint := q.text(q.process(q.Tasks.At(task).Process).Hint); hint != "" {
			processHints[hint] += weight.Samples
		}
	}
	for hint, samples := range processHints {
		hints[hint] = max(hints[hint], samples) // the same text for a process and its code is about the same samples
	}
	for text, samples := range hints {
		s.Hints = append(s.Hints, Hint{text, samples})
	}
	slices.SortFunc(s.Hints, func(a, b Hint) int { return cmp.Or(cmp.Compare(b.Samples, a.Samples), cmp.Compare(a.Text, b.Text)) })
	return s
}

// whyTruncated returns the hint of a stack's outermost frame, if that is only a marker for callers that are not known.
func (q *query) whyTruncated(stack store.StackID) string {
	leaf := q.Stacks.At(stack).Node
	outermost := leaf
	for !q.Nodes.At(outermost).Parent.IsRoot() {
		outermost = q.Nodes.At(outermost).Parent
	}
	id, f := q.Nodes.At(outermost).Location, q.frames()
	if image, _ := f.names(f.site(id).innermost.method()); outermost == leaf || image != UnknownName {
		return ""
	}
	return q.text(q.Locations.At(id).Hint)
}

// incompleteStacks has a bit for each stack whose innermost frame is nameless, folded or has a hint. Every report
// needs a summary, and bits stay in the CPU's cache where a tally of all stacks would not.
func (q *query) incompleteStacks() []uint64 {
	f := q.frames()
	nameless := make([]bool, f.methodCount())
	for id := range store.MethodID(f.Methods.Len()) {
		name := q.text(q.Snapshot.Methods.At(id).Name)
		nameless[id] = name == UnknownName || name == ambiguousName
	}
	locations := make([]bool, q.Locations.Len())
	for id := range store.LocationID(len(locations)) {
		l := q.Locations.At(id)
		locations[id] = l.Detail != store.Exact || q.text(l.Hint) != "" || nameless[f.site(id).innermost.method()]
	}
	stacks := make([]uint64, q.Stacks.Len()/64+1)
	for id := range store.StackID(q.Stacks.Len()) {
		if locations[q.Leaf(id)] {
			stacks[id/64] |= 1 << (id % 64)
		}
	}
	return stacks
}

// historyFrom is the time after the last folded sample that the viewer may see.
func (q *query) historyFrom() store.Time {
	if len(q.viewers) == 0 && q.Totals.Len() > 0 {
		return max(q.Since, q.latestFolded()+1)
	}
	from := q.Since
	for id := range store.TotalID(q.Totals.Len()) {
		if row := q.Totals.At(id); row.Time >= from && q.sees(q.process(q.Tasks.At(row.Task).Process)) {
			from = row.Time + 1
		}
	}
	return from
}

// ProcessInfo describes the process that Process(pid, back) would select. No filter but SeenBy applies.
func (v View) ProcessInfo(pid int32, back int) (ProcessInfo, bool) {
	id, ok := v.findProcess(processName{pid, back})
	if !ok {
		return ProcessInfo{}, false
	}
	p, texts := v.snapshot.Processes.At(id), &v.snapshot.Texts
	info := ProcessInfo{
		PID: p.PID, Parent: p.Parent, NSPID: p.NSPID, UID: p.UID, Private: p.Private,
		Name: texts.At(p.Name), Program: texts.At(p.Program), Cmdline: texts.At(p.Cmdline),
	}
	if p.Start != 0 {
		info.Start = v.wallTime(p.Start)
	}
	if p.End != 0 {
		info.End = v.wallTime(p.End)
	}
	return info, true
}
