package top

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The times that top starts with.
const (
	liveWindow = "last/5s"
	pastWindow = "last/1h"
)

func stretch(from, to int64) string { return fmt.Sprintf("time/%d..%d", from, to) }

// secondsOf reads the path of a row of activity or spikes: time/SECOND or time/FROM..TO.
func secondsOf(view string) (from, to int64, ok bool) {
	first, last, isRange := strings.Cut(strings.TrimPrefix(view, "time/"), "..")
	from, err := strconv.ParseInt(first, 10, 64)
	if to = from + 1; err == nil && isRange {
		to, err = strconv.ParseInt(last, 10, 64)
	}
	return from, to, err == nil
}

// chooseTime opens the methods of the selected row's time, or of all from the mark to there.
func (m *Model) chooseTime() {
	var ends []int64
	first, last := m.marked()
	for _, r := range m.rows[first : last+1] {
		if from, to, ok := secondsOf(r.view); ok {
			ends = append(ends, from, to)
		}
	}
	if len(ends) == 0 {
		m.message = "these samples have no time"
		return
	}
	at := m.place
	at.time, at.table, m.mark = stretch(slices.Min(ends), slices.Max(ends)), methods, ""
	// A row's path allows for ago/, so that must stay.
	for steps := strings.Split(m.place.time, "/"); len(steps) > 1; steps = steps[2:] {
		if steps[0] == "ago" {
			at.time += "/ago/" + steps[1]
		}
	}
	m.open(at)
}

func (m *Model) toggleMark() {
	if r, ok := m.selected(); !ok || m.place.table != activity {
		m.message = "Space starts a stretch of time in activity, which A shows"
	} else if m.mark == "" {
		m.mark = r.key
	} else {
		m.mark = ""
	}
}

// nextWindow goes round some lengths of time up to now, and all time.
func (m *Model) nextWindow() {
	windows := []string{liveWindow, "last/1m", "last/10m", ""}
	if m.place.root == pastRoot {
		windows = []string{pastWindow, "last/1d", "", "last/10m"}
	}
	at := m.place
	at.time, at.base = windows[(slices.Index(windows, at.time)+1)%len(windows)], ""
	m.replace(at)
}

// period returns the Unix seconds of the view, or says what to do if it has no time of its own.
func (m *Model) period() (from, to int64, ok bool) {
	if m.place.time == "" {
		m.message = "choose a time first: w takes the latest, and A shows activity"
	} else if m.page == nil || m.page.about.To <= m.page.about.From {
		m.message = "this needs a table, such as methods"
	} else {
		return m.page.about.From, m.page.about.To, true
	}
	return 0, 0, false
}

// shiftTime goes to the stretch before or after. direction is -1 or 1.
func (m *Model) shiftTime(direction int64) {
	if from, to, ok := m.period(); ok {
		at, by := m.place, direction*(to-from)
		at.time = stretch(from+by, to+by)
		m.replace(at)
	}
}

// toggleBefore sets the view against as much time just before it, or ends a comparison.
func (m *Model) toggleBefore() {
	at := m.place
	if at.base != "" {
		at.base = ""
		m.replace(at)
		return
	}
	if length, ok := strings.CutPrefix(at.time, "last/"); ok && !strings.Contains(length, "/") {
		at.base = "against/ago/" + length
	} else if from, to, ok := m.period(); ok {
		at.time, at.base = stretch(from, to), fmt.Sprintf("against/ago/%ds", to-from)
	} else {
		return
	}
	if !slices.Contains([]table{services, containers, programs, images, tiers, cgroups}, at.table) {
		at.table = methods
	}
	m.open(at)
}

// freeze is the time of a view before it was frozen, and since.
type freeze struct{ moving, fixed string }

// toggleFreeze fixes a moving window too, so that the rows' own views have the same samples.
func (m *Model) toggleFreeze() {
	at := m.place
	switch {
	case m.frozen != nil:
		if at.time == m.frozen.fixed {
			at.time = m.frozen.moving
		}
		m.frozen = nil
	case !m.changes():
		m.message = "these samples do not change; R reads them again"
	default:
		if strings.HasPrefix(at.time, "last/") && m.page != nil && m.page.about.To > m.page.about.From {
			at.time = stretch(m.page.about.From, m.page.about.To)
		}
		m.frozen = &freeze{m.place.time, at.time}
	}
	if at != m.place {
		m.replace(at)
	}
}

func (m *Model) togglePast() {
	at := m.place
	switch {
	case !m.source.Mounted():
		m.message = "p needs a mount; with none, run: proffs top past"
		return
	case at.root == "":
		at.root = pastRoot
	default:
		at.root = ""
	}
	if !strings.HasPrefix(at.time, "time/") {
		at.time, at.base = "", ""
	}
	m.open(at.WithDefaultTime(true))
}
