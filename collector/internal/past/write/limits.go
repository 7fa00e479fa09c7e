package write

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// settleFor is how long after its start a daemon trusts the time of day to say how old the files of earlier boots are.
const settleFor = 10 * time.Minute

// age never grows by a jump of the time of day, or one wrong clock would erase the past.
func (c Clock) age(head *file.Head, boot string) time.Duration {
	switch {
	case head.Boot == boot:
		return time.Duration(c.Now - head.Period.To)
	case c.Uptime < settleFor:
		return c.Uptime
	}
	return max(c.Uptime, time.Duration(c.Now+store.Time(c.LeastOffset)-head.Unix(head.Period).To))
}

func (u *upkeep) enforceLimits(all []file.Series, catalog [][]file.Group) error {
	var err error
	for i := range catalog {
		for err == nil && len(catalog[i]) > 0 {
			var expired bool
			if expired, err = u.hasExpired(&catalog[i][0]); !expired {
				break
			}
			err, catalog[i] = u.remove(slices.Collect(catalog[i][0].Files)...), catalog[i][1:]
		}
		if len(catalog[i]) == 0 && !slices.ContainsFunc(u.parts(), func(p *part) bool { return p.series == all[i] }) {
			_ = u.Disk.Remove(string(all[i])) // it stays if it has files that are not ours
			delete(u.numbers, all[i])
		}
	}
	return errors.Join(err, u.makeRoom(catalog))
}

func (u *upkeep) hasExpired(g *file.Group) (bool, error) {
	f := g.Coarsest()
	if u.isInMemory(f) {
		return false, nil
	}
	o, err := u.reader.Open(f.Name)
	if file.IsUnreadable(err) { // its name still says when it ended
		return u.clock.age(&file.Head{WallOffset: f.To * int64(time.Second)}, u.Boot) > u.Limits.Retain, nil
	}
	return err == nil && u.clock.age(o.Head, u.Boot) > u.Limits.Retain, err
}

func (w *Writer) remove(files ...*file.File) error {
	for _, f := range files {
		if err := file.Remove(w.Disk, f.Path()); err != nil {
			return err
		}
	}
	return nil
}

// removal is some files that can go together.
type removal struct {
	files []*file.File
	end   int64
}

// queue is the removals of one level, oldest first.
type queue struct {
	removals []removal
	bytes    int64
}

func (q *queue) add(files ...*file.File) {
	if files = slices.DeleteFunc(files, func(f *file.File) bool { return f == nil }); len(files) > 0 {
		q.removals = append(q.removals, removal{files, files[len(files)-1].To})
		q.bytes += bytesOf(files)
	}
}

func bytesOf(files []*file.File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}

// makeRoom gives up seconds and minutes, whichever take more, and only then the oldest hours.
func (u *upkeep) makeRoom(catalog [][]file.Group) error {
	var seconds, minutes, hours queue
	over := -u.Limits.RetainBytes
	for _, groups := range catalog {
		for _, g := range groups {
			over += bytesOf(slices.Collect(g.Files))
			var byMinute []*file.File
			for _, p := range g.Parts {
				if p.Minutes != nil || g.Hours != nil {
					seconds.add(p.Seconds)
				}
				byMinute = append(byMinute, p.Minutes)
			}
			if g.Hours != nil {
				minutes.add(byMinute...)
				hours.add(g.Hours)
			}
		}
	}
	for _, q := range []*queue{&seconds, &minutes, &hours} {
		slices.SortStableFunc(q.removals, func(a, b removal) int { return cmp.Compare(a.end, b.end) })
	}
	for over > 0 && len(seconds.removals)+len(minutes.removals) > 0 {
		q := &seconds
		// An hour's minutes go together, and after its seconds.
		if len(seconds.removals) == 0 || minutes.bytes > seconds.bytes && minutes.removals[0].end < seconds.removals[0].end {
			q = &minutes
		}
		if err := u.removeOldest(q, &over); err != nil {
			return err
		}
	}
	if over <= 0 || u.paused {
		return nil
	}
	if merged, err := u.mergeEarly(catalog); merged && err == nil {
		u.paused = true // another pass removes their minutes
		return nil
	}
	for over > 0 && len(hours.removals) > 0 {
		if err := u.removeOldest(&hours, &over); err != nil {
			return err
		}
	}
	return nil
}

func (u *upkeep) removeOldest(q *queue, over *int64) error {
	files := q.removals[0].files
	q.removals, q.bytes, *over = q.removals[1:], q.bytes-bytesOf(files), *over-bytesOf(files)
	return u.remove(files...)
}

// mergeEarly makes files by the hour before their hour is over. It removes the parts that are too damaged for one.
func (u *upkeep) mergeEarly(catalog [][]file.Group) (merged bool, err error) {
	for _, groups := range catalog {
		for _, parts := range u.unmerged(groups) {
			n, err := u.makeHours(parts)
			if file.IsUnreadable(err) { // it stays until it expires
				continue
			} else if errors.Is(err, errNothingLeft) {
				err = u.remove(slices.Collect((&file.Group{Parts: parts[:n]}).Files)...)
			}
			if err != nil {
				return false, err
			}
			merged = true
		}
	}
	return merged, nil
}

// Erase removes all files, and forgets what is in memory.
func (w *Writer) Erase() error {
	w.Forget()
	all, err := file.ListSeries(w.Disk)
	if err != nil {
		return err
	}
	for _, series := range all {
		groups, err := file.List(w.Disk, series, false)
		for i := 0; i < len(groups) && err == nil; i++ {
			err = w.remove(slices.Collect(groups[i].Files)...)
		}
		if err == nil {
			err = w.Disk.Sync(string(series))
		}
		if err != nil {
			return err
		}
		_ = w.Disk.Remove(string(series)) // it stays if it has files that are not ours
	}
	return errors.Join(file.ForgetCrash(w.Disk), file.RemoveHalfWritten(w.Disk))
}
