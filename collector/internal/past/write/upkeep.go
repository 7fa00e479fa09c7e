package write

import (
	"errors"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// Clock is the time, as far as the age of files goes.
type Clock struct {
	Now        store.Time
	WallOffset int64
	// LeastOffset is the least WallOffset that the daemon has seen, and Uptime how long it has run.
	LeastOffset int64
	Uptime      time.Duration
}

// upkeep is one pass over the files.
type upkeep struct {
	*Writer
	clock   Clock
	reader  file.Reader
	hasTime func() bool
	changed bool
	gained  bool // a job has succeeded
	paused  bool // it has run out of time
}

// UpkeepDue reports whether a Flush has left work for Upkeep.
func (w *Writer) UpkeepDue() bool { return w.upkeepDue }

// Upkeep closes the journals of daemons that have died, makes the coarser files, and removes what is over the limits. It stops
// early once hasTime is false, and is then still due. It does not before a job has succeeded, or one that fails slowly would be
// tried again without end.
func (w *Writer) Upkeep(clock Clock, hasTime func() bool) error {
	u := &upkeep{Writer: w, clock: clock, reader: file.Reader{Disk: w.Disk}, hasTime: hasTime}
	all, err := file.ListSeries(w.Disk)
	catalog := make([][]file.Group, len(all))
	for i, series := range all {
		// Removing goes on after a failure, since it may be what makes room.
		groups, failure := u.coarsen(series)
		catalog[i], err = groups, errors.Join(err, failure)
	}
	err = errors.Join(err, u.enforceLimits(all, catalog))
	w.upkeepDue = u.paused
	return err
}

// coarsen returns the groups as it leaves them.
func (u *upkeep) coarsen(series file.Series) (groups []file.Group, err error) {
	u.changed = true
	for _, stage := range []func([]file.Group) error{u.closeJournals, u.makeAllMinutes, u.makeAllHours, nil} {
		if u.changed {
			var failure error
			if groups, failure = file.List(u.Disk, series, true); failure != nil {
				return nil, failure
			}
		}
		if u.changed = false; stage != nil {
			err = errors.Join(err, stage(groups))
		}
	}
	return groups, err
}

// job runs one, if there is time. A file that cannot be read is left for the limits to remove.
func (u *upkeep) job(run func() error) error {
	if u.paused = u.paused || u.gained && !u.hasTime(); u.paused {
		return nil
	}
	u.changed = true
	err := run()
	if u.gained = u.gained || err == nil; file.IsUnreadable(err) || errors.Is(err, errNothingLeft) {
		return nil
	}
	return err
}

func (u *upkeep) isInMemory(f *file.File) bool {
	return slices.ContainsFunc(u.parts(), func(p *part) bool { return p.merger != nil && p.series == f.Series && p.number == f.First })
}

func (u *upkeep) closeJournals(groups []file.Group) error {
	for _, g := range groups {
		for _, p := range g.Parts {
			if p.Journal == nil || u.isInMemory(p.Journal) {
				continue
			}
			err := u.job(func() error {
				if p.Finest() == p.Journal && g.Hours == nil {
					if err := u.closeJournal(p.Journal); err != nil && !file.IsDamaged(err) {
						return err
					}
				}
				return file.Remove(u.Disk, p.Journal.Path())
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *upkeep) makeAllMinutes(groups []file.Group) error {
	for _, g := range groups {
		for _, p := range g.Parts {
			if g.Hours == nil && p.Seconds != nil && p.Minutes == nil {
				if err := u.job(func() error { return u.makeMinutes(p.Seconds) }); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// hourOf returns the hour that has most of a file, in Unix time.
func hourOf(f *file.File) store.Time {
	return file.Floor(store.Time(f.From/2+f.To/2)*store.Time(time.Second), time.Hour)
}

// unmerged returns the closed parts that no file by the hour has, in runs of neighbours that are in one hour.
func (u *upkeep) unmerged(groups []file.Group) (runs [][]file.Part) {
	var last *file.Part
	for _, g := range groups {
		if g.Hours != nil || g.Parts[0].Journal != nil || u.isInMemory(g.Parts[0].Finest()) {
			continue
		}
		p := &g.Parts[0]
		if last == nil || last.Number+1 != p.Number || hourOf(last.Finest()) != hourOf(p.Finest()) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], last = append(runs[len(runs)-1], *p), p
	}
	return runs
}

func (u *upkeep) makeAllHours(groups []file.Group) error {
	now := file.Floor(u.clock.Now+store.Time(u.clock.WallOffset), time.Hour)
	for _, parts := range u.unmerged(groups) {
		if hourOf(parts[0].Finest()) != now {
			if err := u.mergeIntoHours(parts); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *upkeep) mergeIntoHours(parts []file.Part) (err error) {
	for n := 0; len(parts) > 0 && err == nil && !u.paused; parts = parts[n:] {
		n = 0
		err = u.job(func() (err error) {
			n, err = u.makeHours(parts)
			return err
		})
	}
	return err
}
