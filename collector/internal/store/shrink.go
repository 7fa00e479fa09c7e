package store

import (
	"math"
	"math/bits"
	"slices"
)

// shrinker gives up detail, the least useful first, until the rows of its tables fit a size. The tables are its own
// copy: it appends the coarser entries that it needs, and leaves the rest for compact to drop.
type shrinker struct {
	Tables
	tasks       Index[TaskID] // only those made here
	none, other TextID
	otherMethod MethodID
	groups      map[group]ProcessID
	leaves      map[leaf]StackID
	imageless   map[TextID]MethodID // by name
}

// group is what merged processes have in common.
type group struct {
	name, program TextID
	uid           uint32
	private       bool
}

// shrink returns a store of about target bytes or less, with the same samples as tables.
func shrink(tables Tables, target int) *Store {
	s := &shrinker{Tables: tables, groups: make(map[group]ProcessID), leaves: make(map[leaf]StackID), imageless: make(map[TextID]MethodID)}
	s.none, s.other = s.Texts.Append(""), s.Texts.Append(OtherName)
	s.otherMethod = s.Methods.Append(MethodEntry{s.other, s.other})

	history := s.keepNewestHistory(target / 2)
	history.newestHolders()
	kept := history.withTotals(&s.Totals)
	if kept.newestHolders(); kept.bytes > target {
		s.mergeExited(history)
		kept = history.withTotals(&s.Totals)
	}
	if kept.bytes > target {
		kept = s.cutRarest(history, target)
	}
	kept.newestHolders()
	kept.countForgotten()
	return compact(kept)
}

// keepNewestHistory folds the rows that do not fit in limit bytes together with their stacks and names.
func (s *shrinker) keepNewestHistory(limit int) *marks {
	kept, rows := &marks{tables: &s.Tables}, 0
	for _, chunk := range slices.Backward(s.History.Chunks) {
		for i := len(chunk.Rows) - 1; i >= 0 && kept.bytes < limit; i-- {
			kept.row(&chunk.Rows[i], rowBytes)
			rows++
		}
	}
	for s.History.Len() > rows {
		s.Totals.Append(*s.History.oldest())
		s.History.dropOldest()
	}
	s.Totals = s.regroup(&s.Totals, func(task *Task, _ *StackID) { task.TID = 0 })
	return kept
}

// regroup returns the rows as change leaves them, adding up those that now have the same task and stack.
func (s *shrinker) regroup(rows *Table[TotalID, Row], change func(*Task, *StackID)) Table[TotalID, Row] {
	var (
		result Table[TotalID, Row]
		byKey  Index[TotalID]
		task   Task
		row    Row
	)
	byKey.reserve(rows.Len())
	for id := range TotalID(rows.Len()) {
		row = *rows.At(id)
		task = *s.Tasks.At(row.Task)
		change(&task, &row.Stack)
		row.Task = Intern(&s.Tasks, &s.tasks, task)
		addTotal(&result, &byKey, row)
	}
	return result
}

// mergeExited merges the exited processes that have left the history, by program and owner.
func (s *shrinker) mergeExited(history *marks) {
	s.Totals = s.regroup(&s.Totals, s.merger(func(id ProcessID, p *ProcessEntry) (group, bool) {
		return group{p.Name, p.Program, p.UID, p.Private}, p.Merged > 0 || p.End != 0 && !history.processes.has(id)
	}))
}

// merger returns a change for regroup that merges each process into the group, if any, that groupOf gives it.
func (s *shrinker) merger(groupOf func(ProcessID, *ProcessEntry) (group, bool)) func(*Task, *StackID) {
	moved := make([]ProcessID, s.Processes.Len()) // id+1
	return func(task *Task, _ *StackID) {
		id := task.Process
		if moved[id] == 0 {
			moved[id] = id + 1
			p := *s.Processes.At(id)
			if g, ok := groupOf(id, &p); ok {
				moved[id] = s.merge(id, g) + 1
			}
		}
		task.Process = moved[id] - 1
	}
}

func (s *shrinker) merge(id ProcessID, g group) ProcessID {
	into, ok := s.groups[g]
	if !ok {
		into = s.Processes.Append(ProcessEntry{
			Name: g.name, Program: g.program, Cmdline: s.none, Hint: s.none, UID: g.uid, Private: g.private,
		})
		s.groups[g] = into
	}
	if into != id {
		count := max(1, s.Processes.At(id).Merged)
		s.Processes.edit(into).Merged += count
	}
	return into
}

// cutRarest keeps the commonest stacks whole, and cuts the others to their innermost method. If that is not enough,
// the rarest methods, processes and label values of the cut rows become [other].
func (s *shrinker) cutRarest(history *marks, target int) *marks {
	var whole, cut Table[TotalID, Row]
	kept, limit := history.clone(), history.bytes+(target-history.bytes)*2/3
	for _, id := range s.mostSamplesFirst() {
		if row := s.Totals.At(id); kept.bytes < limit && s.Locations.At(s.Leaf(row.Stack)).Detail == Exact {
			kept.row(row, totalCost)
			whole.Append(*row)
		} else {
			cut.Append(*row)
		}
	}
	cut = s.regroup(&cut, s.cutToLeaf())
	all := kept.withTotals(&cut)
	for minSamples := uint64(2); all.bytes > target; minSamples *= 2 {
		counts := s.countSamples(&whole, &cut)
		cut = s.regroup(&cut, s.rareToOther(counts, minSamples, kept))
		if all = kept.withTotals(&cut); minSamples > counts.total || minSamples > math.MaxUint64/2 {
			break
		}
	}
	for row := range cut.All {
		whole.Append(*row)
	}
	s.Totals = whole
	return all
}

// mostSamplesFirst orders the totals by the bit length of their count: a counting sort, since an exact order is not
// needed.
func (s *shrinker) mostSamplesFirst() []TotalID {
	var next [65 + 1]int
	class := func(id TotalID) int { return bits.LeadingZeros64(s.Totals.At(id).Count()) }
	order := make([]TotalID, s.Totals.Len())
	for id := range TotalID(len(order)) {
		next[class(id)+1]++
	}
	for i := 1; i < len(next); i++ {
		next[i] += next[i-1]
	}
	for id := range TotalID(len(order)) {
		order[next[class(id)]] = id
		next[class(id)]++
	}
	return order
}
