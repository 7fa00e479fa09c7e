package store

import "math"

// Tail hands out each row of a store once. It goes by the order of arrival, so a sample that comes late is not missed.
// It is for the store's goroutine, and every Trim of the store must run inside Guard.
type Tail struct {
	store         *Store
	taken, marked int // rows at the start of the history
	folded        int // rows that have left it
	takenAt       int // the store's bytes at the last Take
}

// Tail returns a tail that starts at the oldest row of the history.
func (s *Store) Tail() *Tail { return &Tail{store: s} }

// Mark says that the next Take ends at the rows so far, and reports whether it has any.
func (t *Tail) Mark() bool {
	t.marked = t.store.tables.History.Len()
	return t.marked > t.taken
}

// Take returns the marked rows that have not been handed out, under their present names, or nil if there are none.
func (t *Tail) Take() *Tables {
	if t.marked <= t.taken {
		return nil
	}
	rows := t.store.between(t.taken, t.marked)
	t.taken, t.takenAt = t.marked, t.store.sampleBytes()
	return rows
}

// AtRisk reports whether the store has grown so much since the last Take that a rebuild might not keep all those rows.
func (t *Tail) AtRisk(budget int) bool {
	bytes := t.store.sampleBytes()
	t.takenAt = min(t.takenAt, bytes) // a rebuild has shrunk it
	return t.taken < t.store.tables.History.Len() && bytes-t.takenAt > max(budget, MinBudget)/6
}

// Position returns the number of rows that have been handed out.
func (t *Tail) Position() int { return t.folded + t.taken }

// Retake returns the rows between two positions again, under their present names, or nil if one has left the history.
func (t *Tail) Retake(from, to int) *Tables {
	if from < t.folded {
		return nil
	}
	return t.store.between(from-t.folded, to-t.folded)
}

// Guard runs trim, which should keep to the budget, and keep the history from the given time on. If memory is so short that it folds rows that
// have not been handed out, Guard hands out all of those, as they were. Otherwise it returns nil.
func (t *Tail) Guard(budget int, trim func(keepFrom Time)) *Tables {
	history := &t.store.tables.History
	before, keepFrom := history.Len(), Time(math.MaxInt64)
	var unread *Tables
	if t.taken < before {
		for row := range history.From(t.taken) {
			keepFrom = row.Time
			break
		}
		if t.store.isShortOf(budget) { // sharing the tables costs a copy of each page that is written next
			unread = t.store.between(t.taken, before)
		}
	}
	trim(keepFrom)
	folded := before - history.Len()
	t.folded += folded
	if folded <= t.taken {
		t.taken, t.marked = t.taken-folded, t.marked-folded
		return nil
	}
	t.taken, t.marked = history.Len(), 0
	return unread
}

// between returns shared tables whose only rows are those of the history from one position up to another.
func (s *Store) between(from, to int) *Tables {
	tables := s.tables.share()
	return new(tables.between(from, to))
}

func (t *Tables) between(from, to int) Tables {
	tables := *t
	tables.Totals, tables.History = Table[TotalID, Row]{}, t.History.Between(from, to)
	return tables
}
