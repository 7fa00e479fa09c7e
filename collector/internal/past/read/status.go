package read

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// Status is what the files hold. A time is in Unix seconds, and 0 if there is none.
type Status struct {
	From, SecondsFrom, MinutesFrom int64
	Bytes                          int64
	Gaps                           []store.Period // in which no counter is known to have run, between those in which one did
	Unreadable                     []Gap
	Journals                       []*file.Head
}

// Status reads no more than the heads of the coarsest files.
func (p *Past) Status() (Status, error) { return again(p.status) }

func (p *Past) status() (s Status, err error) {
	all, err := file.ListSeries(p.disk)
	if err != nil {
		return s, err
	}
	var runs []store.Period
	planner := newPlanner(p.disk, Window{Period: file.Everything})
	p.mu.Lock()
	maps.Copy(planner.unreadable, p.unreadable)
	p.mu.Unlock()
	for _, series := range all {
		groups, err := file.List(p.disk, series, true)
		if err != nil {
			return s, err
		}
		var coarsest plan
		for _, g := range groups {
			if err := planner.addGroup(&coarsest, &g, file.Hours); err != nil {
				return s, err
			}
			for f := range g.Files {
				s.count(f, planner.unreadable[f.Name])
			}
		}
		for _, o := range coarsest.files {
			for _, run := range o.Runs {
				runs = append(runs, o.Unix(run))
			}
			if o.Level == file.Journal {
				s.Journals = append(s.Journals, o.Head)
			}
		}
		for _, f := range coarsest.gaps { // so that it is a gap at either end too
			period := periodOf(f)
			runs = append(runs, store.Period{From: period.From, To: period.From}, store.Period{From: period.To, To: period.To})
		}
	}
	s.Gaps = gapsBetween(runs)
	return s, nil
}

func (s *Status) count(f *file.File, unreadable error) {
	earliest := func(t *int64) { *t = min(cmp.Or(*t, math.MaxInt64), f.From) }
	if s.Bytes += f.Size; unreadable != nil {
		s.Unreadable = append(s.Unreadable, Gap{periodOf(f), f.Path(), unreadable})
	}
	if earliest(&s.From); f.Level <= file.Minutes {
		earliest(&s.MinutesFrom)
	}
	if f.Level <= file.Seconds {
		earliest(&s.SecondsFrom)
	}
}

// gapsBetween leaves out those of under a second, as between two definitions of a counter.
func gapsBetween(runs []store.Period) (gaps []store.Period) {
	slices.SortFunc(runs, func(a, b store.Period) int { return cmp.Compare(a.From, b.From) })
	var reached store.Time
	for i, run := range runs {
		if i > 0 && run.From-reached >= store.Time(time.Second) {
			gaps = append(gaps, store.Period{From: reached, To: run.From})
		}
		if i == 0 || run.To > reached {
			reached = run.To
		}
	}
	return gaps
}
