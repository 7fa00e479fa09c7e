package merge

import (
	"math"

	"github.com/proffs/proffs/collector/internal/store"
)

// MergerFactor is about how many times the Size of its tables a Merger takes, with its indexes.
const MergerFactor = 2

// FoldFactor is the most that FoldBytes can be, in times the Size: for tables that are all nodes, as those of deep stacks are.
const FoldFactor = 2*MergerFactor + foldNodeBytes/8

const foldNodeBytes = 40

// FoldBytes estimates the memory of a merger with these tables, while they are folded.
func FoldBytes(t *store.Tables) int { return 2*MergerFactor*Size(t) + foldNodeBytes*t.Nodes.Len() }

// MinTarget is the least size that Fold aims for.
const MinTarget = 32 << 10

// Fold returns the history of some tables with each time moved to that of its step, in about target bytes or less. If that
// takes more than adding rows up, it reports so: then thread ids and CPUs are gone, and what is rare may be [other]. It never
// changes the number of samples in a step, nor their value.
func Fold(t *store.Tables, step func(store.Time) store.Time, target int) (m *Merger, folded bool) {
	target = max(target, MinTarget)
	m = New()
	exact := m.From(t)
	if m.addAll(t, target, func(row *store.Row) store.Row { return exact.Row(row, step(row.Time)) }) {
		return m, false
	}
	return foldRare(t, step, target, 1), true
}

// Fold is that of the merger's tables, and ends its use. If it came from a fold, this goes on from where that ended.
func (m *Merger) Fold(step func(store.Time) store.Time, target int) (_ *Merger, folded bool) {
	t, rare := m.Tables, m.rare
	*m = Merger{} // the indexes are of no more use
	if rare == 0 {
		return Fold(&t, step, target)
	}
	return foldRare(&t, step, max(target, MinTarget), rare), true
}

// foldRare searches upwards from least for the number of samples that keeps a stack whole.
func foldRare(t *store.Tables, step func(store.Time) store.Time, target int, least uint64) (m *Merger) {
	stacks, tasks := newStackFolder(t), newTaskFolder(t)
	// attempt returns nil if the result is too large.
	attempt := func(rare uint64, limit int) *Merger {
		m := New()
		m.rare = rare
		source := m.From(t)
		stackOf, taskOf := stacks.below(rare, source), tasks.below(rare, source)
		if !m.addAll(t, limit, func(row *store.Row) store.Row {
			return store.NewRow(step(row.Time), taskOf(row.Task), stackOf(row.Stack), store.NoCPU, row.Count(), row.Value, row.Truncated())
		}) {
			return nil
		}
		return m
	}
	for rare := least; ; rare *= 4 {
		if rare/leafFavour/methodFavour > stacks.samples { // all is [other], so this is as small as the steps can be
			return attempt(rare, math.MaxInt)
		}
		if m = attempt(rare, target); m == nil {
			continue
		}
		for tooLow, tries := rare/4, 2; tries > 0 && rare > least && rare-tooLow > 1 && Size(&m.Tables) < target*3/4; tries-- {
			between := (tooLow + rare) / 2
			if finer := attempt(between, target); finer != nil {
				m, rare = finer, between
			} else {
				tooLow = between
			}
		}
		return m
	}
}

// addAll gives up as soon as the tables are over a size.
func (m *Merger) addAll(t *store.Tables, limit int, move func(*store.Row) store.Row) (fits bool) {
	for _, chunk := range t.History.Chunks {
		for i := range chunk.Rows {
			m.Add(move(&chunk.Rows[i]))
		}
		if Size(&m.Tables) > limit {
			return false
		}
	}
	return true
}

// taskFolder merges rare processes by program, and turns rare programs and labels into [other].
type taskFolder struct {
	from      *store.Tables
	processes []uint64 // samples, as in the next two
	texts     []uint64
	programs  map[program]uint64
}

type program struct{ name, path store.TextID }

func newTaskFolder(t *store.Tables) *taskFolder {
	f := &taskFolder{t, make([]uint64, t.Processes.Len()), make([]uint64, t.Texts.Len()), map[program]uint64{}}
	for row := range t.History.From(0) {
		task := t.Tasks.At(row.Task)
		f.processes[task.Process] += row.Count()
		for _, id := range task.Labels {
			f.texts[id] += row.Count()
		}
	}
	for id, samples := range f.processes {
		p := t.Processes.At(store.ProcessID(id))
		f.programs[program{p.Name, p.Program}] += samples
	}
	return f
}

// below returns what each task becomes if a stack with fewer samples than these is rare.
func (f *taskFolder) below(rare uint64, s *Source) func(store.TaskID) store.TaskID {
	m := s.into
	process := func(old store.ProcessID) store.ProcessID {
		if _, known := s.processes.get(old); known || f.processes[old] >= processCost*(rare-1) {
			return s.process(old)
		}
		p, none := f.from.Processes.At(old), m.text("")
		group := store.ProcessEntry{Merged: max(1, p.Merged), Program: none, Cmdline: none, Hint: none, UID: p.UID, Private: p.Private}
		if f.programs[program{p.Name, p.Program}] >= rare/leafFavour {
			group.Name, group.Program = s.text(p.Name), s.text(p.Program)
		} else {
			group.Name = m.text(store.OtherName)
		}
		return s.processes.set(old, m.process(group, 0))
	}
	return func(old store.TaskID) store.TaskID {
		if id, ok := s.tasks.get(old); ok {
			return id
		}
		task := *f.from.Tasks.At(old)
		task.Process, task.TID = process(task.Process), store.NoTID
		for l, id := range task.Labels {
			if f.texts[id] >= rare {
				task.Labels[l] = s.text(id)
			} else {
				task.Labels[l] = m.text(store.OtherName)
			}
		}
		return s.tasks.set(old, store.Intern(&m.Tables.Tasks, &m.tasks, task))
	}
}
