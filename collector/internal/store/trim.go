package store

// MinBudget is the least that Trim aims for: a page of each table, and room to work in.
const MinBudget = 256 << 10

// foldBatch is how many more rows than have been added one Trim folds, unless the store is over budget.
const foldBatch = 1 << 15

// Trim folds the history older than before, and more until Bytes is at most budget.
//
// Folding rows is cheap, but frees no stack or name. That takes a rebuild of all tables, which starts on another
// goroutine when the store is nearly full, and which a later call adopts. So that the writer's pauses are short, a
// large fold is spread over several calls too. Only a store that is over budget does all of its work at once.
//
// An error is a panic in a rebuild. It costs no sample, and no detail until the store is over budget.
func (s *Store) Trim(before Time, budget int) (err error) {
	budget = max(budget, MinBudget)
	batch := s.added + foldBatch
	s.added = 0
	if s.rebuilding != nil && (s.rebuilding.finished() || s.Bytes() > budget) {
		err = s.adoptRebuild()
	}
	if s.rebuilding != nil {
		return err
	}
	history, nearlyFull := &s.tables.History, budget-budget/8
	for ; history.Len() > 0; batch-- {
		if history.oldest().Time >= before && (history.bytes() <= budget/3 || s.Bytes() <= nearlyFull) {
			break
		}
		if batch <= 0 && s.Bytes() <= budget {
			return err
		}
		s.foldOldest()
	}
	if s.Bytes() <= nearlyFull {
		return err
	}
	target := budget - budget*3/8
	if s.Bytes() <= budget {
		if !s.faulty {
			s.startRebuild(target)
		}
		return err
	}
	// A rebuild only estimates sizes, so it can miss a small target.
	for ; s.Bytes() > budget && target > 0; target /= 2 {
		next, err := guarded(func() *Store { return shrink(s.tables.share(), target) })
		if err != nil {
			*s = *ownerTotalsOnly(&s.tables)
			return err
		}
		*s = *next
	}
	return err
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
