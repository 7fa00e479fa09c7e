package when

import (
	"slices"
	"time"

	"github.com/proffs/proffs/collector/refusal"
)

const layout = "2006-01-02T15:04:05"

// Format writes a time's second in its own zone, with the offset only if the zone's clocks show it twice.
func Format(t time.Time) string {
	if len(occurrences(wallOf(t), t.Location())) > 1 {
		return t.Format(time.RFC3339)
	}
	return t.Format(layout)
}

// wallOf returns what clocks show at t, held as UTC.
func wallOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// occurrences returns the moments, in order, at which a zone's clocks show a time. time.Date would silently pick one.
func occurrences(wall time.Time, zone *time.Location) []time.Time {
	var found []time.Time
	for _, near := range []time.Duration{-day, day} {
		_, offset := wall.Add(near).In(zone).Zone()
		if t := wall.Add(-time.Duration(offset) * time.Second).In(zone); wallOf(t).Equal(wall) {
			found = append(found, t)
		}
	}
	return slices.CompactFunc(found, time.Time.Equal)
}

// only returns the one moment at which a zone's clocks show a time.
func only(wall time.Time, zone *time.Location) (time.Time, error) {
	switch all := occurrences(wall, zone); len(all) {
	case 0:
		return time.Time{}, refusal.New(refusal.Invalid, "there was no %s in this time zone: the clocks went forward to %s, as for daylight saving",
			wall.Format(layout), Format(jumpOver(wall, zone)))
	case 1:
		return all[0], nil
	default:
		return time.Time{}, refusal.New(refusal.Invalid, "%s comes twice in this time zone, as the clocks go back after daylight saving; write %s or %s",
			wall.Format(layout), Format(all[0]), Format(all[1]))
	}
}

// jumpOver returns the moment at which a zone's clocks skipped a time.
func jumpOver(wall time.Time, zone *time.Location) time.Time {
	_, jump := wall.Add(-day).In(zone).ZoneBounds()
	return jump
}

// startOfDay also serves zones that change their clocks at midnight.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	if all := occurrences(date, zone); len(all) > 0 {
		return all[0]
	}
	return jumpOver(date, zone)
}
