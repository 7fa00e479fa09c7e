package store

// MinBudget is the least that Trim aims for: a page of each table, and room to work in.
const MinBudget = 256 << 10

// foldBatch is how many more rows than have been added one Trim folds.
const foldBatch = 1 << 15

// Trim folds the history older than before, and more to keep Bytes within the budget. It never waits, and its work is
// bounded by what has been added since the last call, so a large fold is spread over several.
//
// Folding rows is cheap, but frees no stack or name. That takes a rebuild of all tables, which starts on another
// goroutine when the store is nearly full, and which a later call adopts. Until then the store may be over budget.
//
// An error is a panic in a rebuild. It costs no sample, and no detail until the store is over budget.
func (s *Store) Trim(before Time, budget int) (err error) {
	budget = max(budget, MinBudget)
	batch := s.added + foldBatch
	s.added = 0
	if s.Bytes() > budget {
		s.series.end()
	}
	if _, finished := s.Rebuilding(); finished {
		err = s.adoptRebuild()
	}
	if s.rebuilding != nil || err != nil { // after a failure, the next call is soon enough to try again
		return err
	}
	history, nearlyFull := &s.tables.History, nearly(budget)
	for ; history.Len() > 0; batch-- {
		if history.oldest().Time >= before && (history.bytes() <= budget/3 || s.sampleBytes() <= nearlyFull) {
			break
		}
		if batch <= 0 {
			if s.sampleBytes() <= budget {
				return err
			}
			break // the rebuild folds the rest
		}
		s.foldOldest()
	}
	switch target := budget - budget*3/8; {
	case s.sampleBytes() > budget:
		s.startRebuild(func(tables *Tables) (*Store, error) { return shrinkToFit(tables, target, budget) })
	case s.sampleBytes() > nearlyFull && !s.faulty:
		s.startRebuild(func(tables *Tables) (*Store, error) { return tryShrink(tables, target) })
	}
	return err
}

func nearly(budget int) int { return budget - budget/8 }

// isShortOf reports whether a Trim may fold more than it is asked to. It errs towards yes, as folding itself adds to a store.
func (s *Store) isShortOf(budget int) bool {
	growth := 2 * (totalCost + taskCost) * min(s.added+foldBatch, s.tables.History.Len())
	return s.rebuilding != nil || s.sampleBytes()+growth > budget/2
}

// Rebuilding reports whether a rebuild has been started, and whether it is ready for the next Trim to adopt.
func (s *Store) Rebuilding() (started, finished bool) {
	return s.rebuilding != nil, s.rebuilding != nil && len(s.rebuilding.result) > 0
}

func tryShrink(tables *Tables, target int) (*Store, error) {
	return guarded(func() *Store { return shrink(tables.share(), target) })
}

// shrinkToFit is for a store that must shrink. If a rebuild panics, it returns one with only the counts, and the error.
func shrinkToFit(tables *Tables, target, budget int) (*Store, error) {
	for ; ; target /= 2 { // a rebuild only estimates sizes, so it can miss a small target
		next, err := tryShrink(tables, target)
		if err != nil {
			next, _ = guarded(func() *Store { return ownerTotalsOnly(tables) }) // nil if even that panics
			return next, err
		}
		if tables = &next.tables; next.Bytes() <= budget || target <= 1 {
			return next, nil
		}
	}
}

func (s *Store) foldOldest() {
	row := *s.tables.History.oldest()
	s.tables.History.dropOldest()
	s.folded++
	task := *s.tables.Tasks.At(row.Task)
	task.TID = 0
	row.Task = s.task(task)
	addTotal(&s.tables.Totals, &s.totals, row)
}

func addTotal(totals *Table[TotalID, Row], x *Index[TotalID], row Row) {
	hash := HashWord(pair(row.Task, row.Stack))
	id, ok := x.Find(hash, func(id TotalID) bool {
		total := totals.At(id)
		return total.Task == row.Task && total.Stack == row.Stack && total.Truncated() == row.Truncated() &&
			total.Count()+row.Count() <= MaxCount
	})
	if !ok {
		id = totals.Append(NewRow(row.Time, row.Task, row.Stack, NoCPU, row.Count(), row.Value, row.Truncated()))
		x.Insert(hash, id, func(id TotalID) uint32 { return HashWord(pair(totals.At(id).Task, totals.At(id).Stack)) })
		return
	}
	total := totals.edit(id)
	total.Time = max(total.Time, row.Time)
	total.Value += row.Value
	total.packed += row.Count()
}
