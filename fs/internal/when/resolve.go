package when

import (
	"time"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
)

const day = 24 * time.Hour

// lastSecond is in the year 2255. Nanoseconds since 1970 overflow soon after.
const lastSecond = 9_000_000_000

// Present is what times without a date are counted from.
type Present struct {
	End   time.Time // -3m is three minutes before this
	Today time.Time // 19:25 is the latest before this; its zone is that of all clock times
}

// Resolve returns the range's bounds. An open end is the zero time.
func (r Range) Resolve(now Present) (view.Period, error) {
	from, err := r.from.resolve(now)
	if err != nil {
		return view.Period{}, err
	}
	var to time.Time
	switch {
	case r.alone && r.from.form == dateOnly:
		to = startOfDay(r.from.wall.Add(day), now.Today.Location())
	case r.alone && r.from.form != relative:
		to = from.Add(r.from.length)
	case r.to.form == clockOnly && (r.from.form == clockOnly || r.from.form == dateAndClock):
		to, err = r.to.next(from, r.to.zoneOr(now)) // so 19:25..19:35 works at 19:30, and on another day
	default:
		to, err = r.to.resolve(now)
	}
	switch {
	case err != nil:
		return view.Period{}, err
	case r.to.form != open && r.from.form != open && to.Before(from):
		zone := now.Today.Location()
		return view.Period{}, refusal.New(refusal.Invalid, "%q ends before it starts: it is from %s to %s; put the earlier time first",
			r.text, Format(from.In(zone)), Format(to.In(zone)))
	}
	var period view.Period
	if r.from.form != open {
		period.From = Clamp(from)
	}
	if r.to.form != open || r.alone && r.from.form != relative {
		period.To = Clamp(to)
	}
	return period, nil
}

// Clamp returns the nearest time that a sample can have.
func Clamp(t time.Time) time.Time {
	if unix := t.Unix(); unix < 0 || unix >= lastSecond {
		return time.Unix(min(max(unix, 0), lastSecond), 0)
	}
	return t
}

func (p point) zoneOr(now Present) *time.Location {
	if p.zone != nil {
		return p.zone
	}
	return now.Today.Location()
}

func (p point) resolve(now Present) (time.Time, error) {
	switch zone := p.zoneOr(now); p.form {
	case unixSeconds:
		return time.Unix(min(p.unix, lastSecond), 0), nil
	case relative:
		return now.End.Add(-p.before), nil
	case clockOnly:
		return p.latest(now.Today, zone)
	case dateOnly:
		return startOfDay(p.wall, zone), nil
	case dateAndClock:
		return only(p.wall, zone)
	}
	return time.Time{}, nil
}

// onDayOf returns the point's clock time with the date of t.
func (p point) onDayOf(t time.Time) time.Time {
	return wallOf(t).Truncate(day).Add(p.wall.Sub(p.wall.Truncate(day)))
}

// latest returns the last occurrence of a clock time that is not after t.
func (p point) latest(t time.Time, zone *time.Location) (time.Time, error) {
	wall := p.onDayOf(t.In(zone))
	if all := occurrences(wall, zone); len(all) > 0 && all[0].After(t) || len(all) == 0 && wall.After(wallOf(t.In(zone))) {
		wall = wall.Add(-day)
	}
	return only(wall, zone)
}

// next returns the first occurrence of a clock time that is not before t.
func (p point) next(t time.Time, zone *time.Location) (time.Time, error) {
	wall := p.onDayOf(t.In(zone))
	if all := occurrences(wall, zone); len(all) > 0 && all[len(all)-1].Before(t) || len(all) == 0 && wall.Before(wallOf(t.In(zone))) {
		wall = wall.Add(day)
	}
	return only(wall, zone)
}
