package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/series"
	"github.com/proffs/proffs/fs/internal/text"
)

// rateUnit is how a counter's value a second is shown.
type rateUnit struct {
	name     string
	value    float64 // a second, that is shown as 1
	decimals int
}

var bytesHeld = rateUnit{"bytes held", 1, 0}

func (q *query) isClock() bool { return q.Profile.Unit == "nanoseconds" }

func (q *query) rateUnit() rateUnit {
	switch {
	case q.Profile.Event == waitEvent:
		return rateUnit{"threads waiting", float64(time.Second), 4}
	case q.hasReadings():
		return bytesHeld
	case q.isGauge():
		return rateUnit{"bytes/s still held", 1, 0}
	case q.inBytes():
		return rateUnit{"bytes/s", 1, 0}
	case q.isClock():
		return rateUnit{"CPUs", float64(time.Second), 4}
	}
	return rateUnit{q.Profile.Unit + "/s", 1, 2}
}

// format writes a value a second, and never as -0.
func (u rateUnit) format(rate float64) string { return text.Fixed(rate/u.value, u.decimals) }

// add is format for the next number of a row.
func (u rateUnit) add(to *text.Row, rate float64) { to.AddFixed(rate/u.value, u.decimals) }

func perSecond(value uint64, seconds float64) float64 {
	if seconds == 0 {
		return 0
	}
	return float64(value) / seconds
}

// runs returns when the counter ran within the view's bounds.
func (s selection) runs() series.Runs { return series.Runs(s.view.Runs()).Within(s.view.Span()) }

// timedRuns returns the part of that from which samples still have their times.
func (q *query) timedRuns() series.Runs {
	if q.summary.Folded+q.summary.Unseen == 0 {
		return q.runs()
	}
	return q.runs().Within(view.Period{From: q.summary.HistoryFrom})
}

// sampledRuns returns the time that the view's samples stand for. A step such as cpu/0 leaves out the folded ones, and
// so their time must go too.
func (q *query) sampledRuns() series.Runs {
	if q.summary.Folded == 0 {
		return q.timedRuns()
	}
	return q.runs()
}

// grid returns the steps of time for some runs: those of step/, up to most, or else round ones, up to usual. Its notes
// say why they are not what step/ asks for.
func (q *query) grid(runs series.Runs, usual, most int64) (series.Grid, []string) {
	span, asked := runs.Span(), q.path.stride()
	if len(runs) == 0 {
		return series.Grid{Length: 1}, nil
	}
	resolution := int64(q.view.Resolution(span) / time.Second)
	_, offset := span.To.In(q.Now.Location()).Zone()
	finest := series.Grid{Length: resolution, Offset: int64(offset) / resolution * resolution} // coarse steps know no zone
	if asked == 0 {
		return finest.Round(span, usual), nil
	}
	grid, cause := finest, fmt.Sprintf("times here are known only to %s", length(resolution))
	grid.Length *= int64((asked-1)/(time.Duration(resolution)*time.Second)) + 1
	if grid.Count(span) > most {
		grid, cause = finest.Round(span, most), fmt.Sprintf("that would be over %d steps", most)
	}
	if time.Duration(grid.Length)*time.Second == asked {
		return grid, nil
	}
	return grid, []string{fmt.Sprintf("the step is %s, not %s: %s", length(grid.Length), str2duration.String(asked), cause)}
}

// length writes seconds as step/ reads them.
func length(seconds int64) string { return str2duration.String(time.Duration(seconds) * time.Second) }

// gapNotes says when the counter did not run.
func (q *query) gapNotes(runs series.Runs) []string {
	const most = 3
	gaps := runs.Gaps()
	if len(gaps) == 0 {
		return nil
	}
	var listed []string
	for _, gap := range gaps[max(0, len(gaps)-most):] {
		listed = append(listed, q.clockRange(gap))
	}
	list := strings.Join(listed, ", ")
	if len(gaps) > most {
		list += " and " + text.Int(len(gaps)-most) + " earlier"
	}
	return []string{"the counter did not run in " + list + "; that time is left out, as nothing is known of it"}
}
