package store

import "github.com/proffs/proffs/collector/internal/running"

// Series places a snapshot among those of a live store that differ only by added rows, by folding, and by the facts of
// processes. Within a series every id keeps its meaning. The zero value is for a snapshot that is in none.
type Series struct {
	Sums *running.Sums // shared by the series
	Rows int           // ever added, up to this snapshot
}

// latestSeries is a store's series, and what the latest snapshot of it holds. Whatever changes any of that in place must
// end the series. A rebuild does, as it makes a new store.
type latestSeries struct {
	Series
	locations int
}

func (l *latestSeries) end() { *l = latestSeries{} }

// extendSeries is for a new snapshot.
func (s *Store) extendSeries() Series {
	if s.series.Sums == nil {
		s.series.Sums = new(running.Sums)
	}
	s.series.Rows, s.series.locations = s.folded+s.tables.History.Len(), s.tables.Locations.Len()
	return s.series.Series
}

// SumBytes is the most that the sums of a series may take. That is the part of a budget which Trim keeps free.
func (s *Snapshot) SumBytes() int { return s.Bytes() / 8 }

// After returns the snapshot with only the rows that follow the first so many of its series, or nil if some of them
// have been folded.
func (s *Snapshot) After(rows int) *Snapshot {
	skip := s.History.Len() - (s.Series.Rows - rows)
	if skip < 0 {
		return nil
	}
	return &Snapshot{Moment: s.Moment, Tables: s.between(skip, s.History.Len())}
}
