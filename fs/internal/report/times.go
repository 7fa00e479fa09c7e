package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/when"
)

// The steps here are about time. A path outlives many reads, so they get their filters only when a file is opened.

func parseLength(kind, element string, name pathname.Pattern) (time.Duration, error) {
	length, ok := when.ParseLength(string(name))
	if !ok {
		return 0, malformed(element, fmt.Sprintf("a length of time with its unit, as in %s/30s, %[1]s/5m, %[1]s/2h or %[1]s/1d", kind))
	}
	return length, nil
}

func byAge(element string, name pathname.Pattern) (step, error) {
	age, err := parseLength("last", element, name)
	period := func(now when.Present) (view.Period, error) {
		return view.Period{From: when.Clamp(now.End.Add(-age))}, nil
	}
	return step{filter: keepAll, period: period}, err
}

func byTime(_ string, name pathname.Pattern) (step, error) {
	times, err := when.Parse(string(name))
	return step{filter: keepAll, period: times.Resolve}, err
}

func movedBack(element string, name pathname.Pattern) (step, error) {
	ago, err := parseLength("ago", element, name)
	return step{filter: keepAll, ago: ago}, err
}

func inSteps(element string, name pathname.Pattern) (step, error) {
	stride, err := parseLength("step", element, name)
	return step{filter: keepAll, stride: stride}, err
}

func (s step) timed() bool { return s.period != nil || s.ago > 0 }

// stride returns what step/ asks for, or 0.
func (p Path) stride() time.Duration { return p.last(func(s step) bool { return s.stride > 0 }).stride }

// moved returns a time moved by each ago/ of the path: back if direction is -1, and forward if it is 1. An open end stays so.
func (p Path) moved(t time.Time, direction time.Duration) time.Time {
	for _, s := range p.steps {
		if s.ago > 0 && !t.IsZero() {
			t = when.Clamp(t.Add(direction * s.ago))
		}
	}
	return t
}

// resolved returns the path with filters in its steps about time, and the period that those leave. Open ends are zero.
func (p Path) resolved(now when.Present) (Path, view.Period, error) {
	steps := slices.Clone(p.steps)
	var all view.Period
	limit := func(s *step, period view.Period) {
		period = view.Period{From: p.moved(period.From, -1), To: p.moved(period.To, -1)}
		s.filter = func(v view.View) view.View { return v.During(period) }
		if period.From.After(all.From) {
			all.From = period.From
		}
		if all.To.IsZero() || !period.To.IsZero() && period.To.Before(all.To) {
			all.To = period.To
		}
	}
	for i, s := range steps {
		if s.period != nil {
			period, err := s.period(now)
			if err != nil {
				return Path{}, view.Period{}, err
			}
			limit(&steps[i], period)
		}
	}
	// An open end stands for the present, which ago/ moves too.
	if i := slices.IndexFunc(steps, func(s step) bool { return s.ago > 0 }); i >= 0 && all.To.IsZero() {
		limit(&steps[i], view.Period{To: now.End})
	}
	if !all.To.IsZero() && all.To.Before(all.From) {
		all.To = all.From
	}
	return Path{steps}, all, nil
}

// clock writes a time as time/ reads it.
func (q *query) clock(t time.Time) string { return when.Format(t.In(q.Now.Location())) }

// clockRange writes a period as time/ reads it.
func (q *query) clockRange(p view.Period) string {
	var ends [2]string
	for i, t := range []time.Time{p.From, p.To} {
		if !t.IsZero() {
			ends[i] = q.clock(t)
		}
	}
	return ends[0] + ".." + ends[1]
}

// atSeconds is the path to some of the view's seconds. It allows for ago/, which will move it too.
func (q *query) atSeconds(from, to int64) func() string {
	start := q.path.moved(time.Unix(from, 0), 1)
	if start.Nanosecond() != 0 {
		return nil
	}
	return func() string {
		if to == from+1 {
			return "time/" + unixSecond(start)
		}
		return fmt.Sprintf("time/%d..%d", start.Unix(), start.Unix()+to-from)
	}
}

// timeAdvice is for a step about time that selects nothing from the whole counter.
func (q *query) timeAdvice() string {
	return fmt.Sprintf("; the path asks for %s, the history runs from %s to %s, and the file activity shows when there were some",
		q.clockRange(q.window), q.clock(q.summary.HistoryFrom), q.clock(q.summary.End))
}

// whyWindowEmpty is for a stretch of the past that has no samples.
func (q *query) whyWindowEmpty() string {
	cause := "the counter ran then, but idle time is not sampled"
	if q.inBytes() {
		cause = "the counter ran then, but sampled no memory"
	}
	if len(q.Profile.View.Runs()) == 0 {
		cause = "the counter did not run then, or that time is no longer kept"
	}
	stretch := "the past"
	if q.window != (view.Period{}) {
		stretch = q.clockRange(q.window)
	}
	return fmt.Sprintf("no samples in %s: %s; the file activity of a longer time shows when there were some", stretch, cause)
}
