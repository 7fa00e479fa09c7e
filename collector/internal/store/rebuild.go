package store

import (
	"errors"
	"maps"
	"slices"
)

// rebuild is a smaller store being made from a snapshot, and what has changed in the old one since.
// Its note methods do nothing on nil.
type rebuild struct {
	result    chan outcome
	rows      int // of the history, in the snapshot
	processes []ProcessID
	locations []LocationID
	replaces  []replacement
}

type outcome struct {
	store *Store
	err   error
}

type replacement struct {
	since Time
	by    map[Key][]Span
}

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

func (s *Store) startRebuild(build func(*Tables) (*Store, error)) {
	tables, result := s.tables.share(), make(chan outcome, 1)
	s.rebuilding = &rebuild{result: result, rows: tables.History.Len()}
	go func() {
		next, err := build(&tables)
		result <- outcome{next, err}
	}()
}

// adoptRebuild takes the new store and becomes it. If there is none, the store stays as it is.
func (s *Store) adoptRebuild() error {
	changes, made := s.rebuilding, <-s.rebuilding.result
	s.rebuilding = nil
	var err error
	if made.store != nil {
		made.store, err = guarded(func() *Store { return s.catchUp(made.store, changes) })
	}
	switch {
	case made.store != nil:
		*s = *made.store
	case err != nil && s.faulty: // catching up has failed again, so the store would grow without bound
		*s = *ownerTotalsOnly(&s.tables)
	default:
		s.faulty = true
	}
	return errors.Join(made.err, err)
}

// catchUp gives next what has happened to s since its rebuild began.
func (s *Store) catchUp(next *Store, changes *rebuild) *Store {
	old := &s.tables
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
		next.Rename(old.Locations.At(id).key, old.Location(id))
	}
	stack := storedStack{tables: old}
	for row := range old.History.From(changes.rows) {
		next.tables.History.Append(next.imported(*row, &stack))
	}
	for _, id := range changes.processes {
		p := old.process(id)
		next.Update(p)
		next.Succeed(p)
	}
	return next
}

// imported returns a row of the tables that a stack reads from, with the ids of s. Its locations must be exact.
func (s *Store) imported(row Row, stack *storedStack) Row {
	from := stack.tables
	task := *from.Tasks.At(row.Task)
	task.Process = s.process(from.process(task.Process))
	task.Labels = task.Labels.mapped(func(id TextID) TextID { return s.text(from.Texts.At(id)) })
	stack.load(row.Stack)
	row.Task, row.Stack = s.task(task), s.stack(stack, row.Truncated(), task.TID)
	return row
}

func (t *Tables) process(id ProcessID) *Process {
	p := t.Processes.At(id)
	return &Process{
		Key: p.Key, PID: p.PID, Parent: p.Parent, NSPID: p.NSPID, UID: p.UID, Private: p.Private, Start: p.Start, End: p.End,
		Name: t.Texts.At(p.Name), Program: t.Texts.At(p.Program), Cmdline: t.Texts.At(p.Cmdline), Hint: t.Texts.At(p.Hint),
	}
}
