package store

import (
	"maps"
	"slices"
)

// MinBudget is the least that Trim aims for: a page of each table, and room to work in.
const MinBudget = 256 << 10

// Trim folds the history older than before, and more until Bytes is at most budget.
//
// Folding rows is cheap, but frees no stack or name. That takes a rebuild of all tables, which starts on another
// goroutine when the store is nearly full, and which a later call adopts. Trim waits for it only if the store is over
// budget; until then the history may hold rows older than before.
func (s *Store) Trim(before Time, budget int) {
	budget = max(budget, MinBudget)
	if s.rebuilding != nil && (s.rebuilding.finished() || s.Bytes() > budget) {
		s.adoptRebuild()
	}
	if s.rebuilding != nil {
		return
	}
	history, nearlyFull := &s.tables.History, budget-budget/8
	for history.Len() > 0 && (history.oldest().Time < before || s.Bytes() > nearlyFull && history.bytes() > budget/3) {
		s.foldOldest()
	}
	if s.Bytes() <= nearlyFull {
		return
	}
	target := budget - budget*3/8
	if s.Bytes() <= budget {
		s.startRebuild(target)
		return
	}
	// A rebuild only estimates sizes, so it can miss a small target.
	for ; s.Bytes() > budget && target > 0; target /= 2 {
		*s = *shrink(s.tables.share(), target)
	}
}

func (s *Store) foldOldest() {
	row := *s.tables.History.oldest()
	s.tables.History.dropOldest()
	task := *s.tables.Tasks.At(row.Task)
	task.TID = 0
	row.Task = s.task(task)
	addTotal(&s.tables.Totals, &s.totals, row)
}

func addTotal(totals *Table[TotalID, Row], x *index[TotalID], row Row) {
	hash := hashWord(pair(row.Task, row.Stack))
	id, ok := x.find(hash, func(id TotalID) bool {
		total := totals.At(id)
		return total.Task == row.Task && total.Stack == row.Stack && total.Truncated() == row.Truncated() &&
			total.Count()+row.Count() <= MaxCount
	})
	if !ok {
		id = totals.Append(NewRow(row.Time, row.Task, row.Stack, NoCPU, row.Count(), row.Value, row.Truncated()))
		x.insert(hash, id, func(id TotalID) uint32 { return hashWord(pair(totals.At(id).Task, totals.At(id).Stack)) })
		return
	}
	total := totals.edit(id)
	total.Time = max(total.Time, row.Time)
	total.Value += row.Value
	total.packed += row.Count()
}

// rebuild is a smaller store being made from a snapshot, and what has changed in the old one since.
// Its note methods do nothing on nil.
type rebuild struct {
	result    chan *Store
	rows      int // of the history, in the snapshot
	processes []ProcessID
	locations []LocationID
	replaces  []replacement
}

type replacement struct {
	since Time
	by    map[Key][]Span
}

func (r *rebuild) finished() bool { return len(r.result) > 0 }

func (r *rebuild) noteProcess(id ProcessID) {
	if r != nil {
		r.processes = append(r.processes, id)
	}
}

func (r *rebuild) noteLocation(id LocationID) {
	if r != nil {
		r.locations = append(r.locations, id)
	}
}

func (r *rebuild) noteReplace(since Time, by map[Key][]Span) {
	if r == nil {
		return
	}
	by = maps.Clone(by)
	for key, spans := range by {
		by[key] = slices.Clone(spans)
		for i := range spans {
			by[key][i].Location.Frames = slices.Clone(spans[i].Location.Frames)
		}
	}
	r.replaces = append(r.replaces, replacement{since, by})
}

func (s *Store) startRebuild(target int) {
	tables, result := s.tables.share(), make(chan *Store, 1)
	s.rebuilding = &rebuild{result: result, rows: tables.History.Len()}
	go func() { result <- shrink(tables, target) }()
}

// adoptRebuild waits for the new store, brings it up to date, and becomes it.
func (s *Store) adoptRebuild() {
	old, changes, next := &s.tables, s.rebuilding, <-s.rebuilding.result
	for _, r := range changes.replaces {
		next.Replace(r.since, r.by)
		for _, spans := range r.by {
			for _, span := range spans {
				if id, ok := s.findLocation(span.Key); ok {
					changes.noteLocation(id) // what the writer last saw under this key holds
				}
			}
		}
	}
	for _, id := range changes.locations {
		next.Rename(old.Locations.At(id).key, old.location(id))
	}
	stack := storedStack{tables: old}
	for row := range old.History.from(changes.rows) {
		task := *old.Tasks.At(row.Task)
		task.Process = next.process(old.process(task.Process))
		task.Thread, task.Cgroup = next.text(old.Texts.At(task.Thread)), next.text(old.Texts.At(task.Cgroup))
		stack.load(row.Stack)
		moved := *row
		moved.Task, moved.Stack = next.task(task), next.stack(&stack, row.Truncated())
		next.tables.History.Append(moved)
	}
	for _, id := range changes.processes {
		p := old.process(id)
		next.Update(p)
		next.Succeed(p)
	}
	*s = *next
}

func (t *Tables) process(id ProcessID) *Process {
	p := t.Processes.At(id)
	return &Process{
		Key: p.Key, PID: p.PID, Parent: p.Parent, NSPID: p.NSPID, UID: p.UID, Private: p.Private, Start: p.Start, End: p.End,
		Name: t.Texts.At(p.Name), Program: t.Texts.At(p.Program), Cmdline: t.Texts.At(p.Cmdline), Hint: t.Texts.At(p.Hint),
	}
}
