package view

import (
	"cmp"
	"maps"
	"slices"
	"unsafe"

	"github.com/proffs/proffs/collector/internal/store"
)

// Summary counts the view's samples, and says what is missing from them.
func (v View) Summary() Summary {
	q := v.query()
	sums := sumOf[summarySums](q)
	s, hints := sums.counts, maps.Clone(sums.hints)
	s.HistoryFrom, s.Since, s.End, s.NoOffsets = v.wallTime(q.historyFrom()), v.wallTime(q.Since), v.wallTime(q.End), q.NoFunctions
	s.Folded = q.folded()
	processHints := make(map[string]uint64)
	for task, weight := range sums.tasks {
		if weight == (Weight{}) {
			continue
		}
		s.add(weight)
		if hint := q.text(q.process(q.Tasks.At(store.TaskID(task)).Process).Hint); hint != "" {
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

// summarySums is the part of a summary that neither folding nor a change to a process alters.
type summarySums struct {
	counts Summary           // only Unknown, Ambiguous, Truncated, Other, Unseen and NotOwn
	hints  map[string]uint64 // about code
	tasks  []Weight
	// incomplete has a bit for each of the first stacks whose innermost frame is nameless, folded or has a hint. Every report
	// needs a summary, and bits stay in the CPU's cache where a tally of all stacks would not.
	incomplete []uint64
	stacks     int
}

func (s summarySums) Bytes() int {
	const hintBytes = 64
	return int(unsafe.Sizeof(s)) + len(s.hints)*hintBytes + len(s.incomplete)*8 + len(s.tasks)*int(unsafe.Sizeof(Weight{}))
}

func (s summarySums) plus(q *query) summarySums {
	sums := summarySums{counts: s.counts, hints: map[string]uint64{}, tasks: make([]Weight, q.Tasks.Len())}
	maps.Copy(sums.hints, s.hints)
	copy(sums.tasks, s.tasks)
	f := newFrames(q.Snapshot, len(q.viewers) > 0) // few of the locations are looked at
	cut, unseen := make(map[store.StackID]uint64), q.unseen
	if !q.sparse || s.incomplete != nil {
		sums.incomplete, sums.stacks = f.incompleteStacks(s.incomplete, s.stacks), q.Stacks.Len()
	}
	leaves := new(tally[store.LocationID])
	if !q.sparse {
		leaves = newTally[store.LocationID](q.Locations.Len())
	}
	q.scanRuns(func(rows []store.Row, _ bool) {
		tasks, incomplete := sums.tasks, sums.incomplete
		for i := range rows {
			row := &rows[i]
			tasks[row.Task].add(weightOf(row))
			if row.Truncated() {
				sums.counts.Truncated += row.Count()
				cut[row.Stack] += row.Count()
			}
			switch {
			case incomplete != nil && incomplete[row.Stack/64]&(1<<(row.Stack%64)) == 0:
			case q.sparse:
				sums.examine(f, q.Leaf(row.Stack), row.Count())
			default:
				leaves.add(q.Leaf(row.Stack), weightOf(row))
			}
		}
		for i := 0; q.withoutOwnFrame != nil && i < len(rows); i++ {
			if q.withoutOwnFrame[rows[i].Stack] {
				sums.counts.NotOwn += rows[i].Count()
			}
		}
	})
	sums.counts.Unseen += q.unseen - unseen
	for leaf, weight := range leaves.all {
		sums.examine(f, leaf, weight.Samples)
	}
	for stack, samples := range cut {
		if hint := f.whyTruncated(stack); hint != "" {
			sums.hints[hint] += samples
		}
	}
	return sums
}

// examine counts what the samples of one innermost location lack.
func (s *summarySums) examine(f *frames, leaf store.LocationID, samples uint64) {
	location := f.Locations.At(leaf)
	if location.Detail != store.Exact {
		s.counts.Other += samples
	}
	switch _, method := f.names(f.site(leaf).innermost.method()); method {
	case UnknownName:
		s.counts.Unknown += samples
	case ambiguousName:
		s.counts.Ambiguous += samples
	}
	if hint := f.Texts.At(location.Hint); hint != "" && !f.hidden(location) {
		s.hints[hint] += samples
	}
}

// folded counts the view's samples that are in the totals.
func (q *query) folded() (samples uint64) {
	for id := store.TotalID(0); !q.needsHistory() && int(id) < q.Totals.Len(); id++ {
		if row := q.Totals.At(id); q.evaluate(row) == accepted {
			samples += row.Count()
		}
	}
	return samples
}

// whyTruncated returns the hint of a stack's outermost frame, if that is only a marker for callers that are not known.
func (f *frames) whyTruncated(stack store.StackID) string {
	leaf := f.Stacks.At(stack).Node
	outermost := leaf
	for !f.Nodes.At(outermost).Parent.IsRoot() {
		outermost = f.Nodes.At(outermost).Parent
	}
	id := f.Nodes.At(outermost).Location
	if image, _ := f.names(f.site(id).innermost.method()); outermost == leaf || image != UnknownName {
		return ""
	}
	return f.Texts.At(f.Locations.At(id).Hint)
}

// incompleteStacks returns the bits of all stacks, given those of the first so many.
func (f *frames) incompleteStacks(earlier []uint64, known int) []uint64 {
	isNameless := func(id store.MethodID) bool {
		name := f.Texts.At(f.Methods.At(id).Name)
		return name == UnknownName || name == ambiguousName
	}
	isIncomplete := func(id store.LocationID) bool {
		l := f.Locations.At(id)
		return l.Detail != store.Exact || f.Texts.At(l.Hint) != "" || isNameless(f.Frames.At(f.innermost(l)).Method)
	}
	if f.Stacks.Len()-known > f.Locations.Len()/4 { // passes over the tables are then quicker than each stack's links
		isNameless = tabulate(isNameless, f.Methods.Len())
		isIncomplete = tabulate(isIncomplete, f.Locations.Len())
	}
	stacks := make([]uint64, f.Stacks.Len()/64+1)
	copy(stacks, earlier)
	for id := store.StackID(known); int(id) < f.Stacks.Len(); id++ {
		if isIncomplete(f.Leaf(id)) {
			stacks[id/64] |= 1 << (id % 64)
		}
	}
	return stacks
}

// tabulate works out a function for all ids, and returns one that looks them up.
func tabulate[ID ~uint32](is func(ID) bool, ids int) func(ID) bool {
	answers := make([]bool, ids)
	for id := range answers {
		answers[id] = is(ID(id))
	}
	return func(id ID) bool { return answers[id] }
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
