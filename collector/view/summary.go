package view

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// Summary counts the view's samples, and says what is missing from them.
func (v View) Summary() Summary {
	q := v.query()
	s := Summary{HistoryFrom: v.wallTime(q.historyFrom()), Since: v.wallTime(q.Since), End: v.wallTime(q.End)}
	f := q.frames()
	hints := make(map[string]uint64)
	tasks, stacks := newTally[store.TaskID](q.Tasks.Len()), newTally[store.StackID](q.Snapshot.Stacks.Len())
	q.scanRuns(func(rows []store.Row, folded bool) {
		addByStack(stacks.weights, rows)
		for i := range rows {
			weight := weightOf(&rows[i])
			tasks.add(rows[i].Task, weight)
			if folded {
				s.Folded += weight.Samples
			}
			if rows[i].Truncated() {
				s.Truncated += weight.Samples
			}
		}
	})
	s.Unseen = q.unseen
	for id, weight := range q.leavesOf(stacks.inOrder()).all {
		s.add(weight)
		location := q.Locations.At(id)
		if location.Detail != store.Exact {
			s.Other += weight.Samples
		}
		switch _, method := f.names(f.site(id).innermost.method()); method {
		case UnknownName:
			s.Unknown += weight.Samples
		case AmbiguousName:
			s.Ambiguous += weight.Samples
		}
		if hint := q.text(location.Hint); hint != "" && !f.hidden(location) {
			hints[hint] += weight.Samples
		}
	}
	processHints := make(map[string]uint64)
	for task, weight := range tasks.all {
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

// historyFrom is the time after the last folded sample that the viewer may see.
func (q *query) historyFrom() store.Time {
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
