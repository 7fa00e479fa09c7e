package report

import (
	"slices"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/series"
	"github.com/proffs/proffs/fs/internal/when"
)

// Source is a counter as one user may see it at one moment. It has one of Profile and Within.
type Source struct {
	Profile collector.Profile
	// Within loads a stretch of a counter that is too large to hold whole. What it returns is cut to that stretch.
	Within func(collector.Window, collector.Need) (collector.Profile, error)
	Need   collector.Need // what the reader will look at
	Now    time.Time      // when the file was opened, in the zone of clock times
	Live   bool           // Profile is not from a session

	Base    func(session, counter string) (collector.Profile, error)
	Process func(pid int32) (view.ProcessInfo, bool) // a live process that has no samples
	Files   Files

	timeless bool // the reader does not ask when its samples were taken
}

// present is the end of the samples, so that a session answers as its counter did. Only the clock goes on after a stop.
func (s Source) present() when.Present {
	if s.Within != nil {
		return when.Present{End: s.Now, Today: s.Now}
	}
	end := s.Profile.View.Span().To.In(s.Now.Location())
	if s.Live && !s.Profile.Running {
		return when.Present{End: end, Today: s.Now}
	}
	return when.Present{End: end, Today: end}
}

// counterName asks the past for no time at all, if nothing is loaded yet.
func (s Source) counterName() (string, error) {
	if s.Within == nil || s.Profile.Name != "" {
		return s.Profile.Name, nil
	}
	profile, err := s.Within(collector.Window{From: s.Now, To: s.Now, ActivityOnly: true}, collector.Counts)
	return profile.Name, err
}

// selection is a view's samples, at the times that its path means now.
type selection struct {
	Source // with its Profile
	path   Path
	window view.Period // what the path asks for; open ends are zero
	view   view.View
	brief  bool // the Profile says only when each process ran
}

// load selects a path's samples. brief says that the reader needs no stack, thread or CPU.
func (s Source) load(at Path, brief bool) (selection, error) {
	at, window, err := at.resolved(s.present())
	if err != nil {
		return selection{}, err
	}
	if s.Within == nil {
		return selection{Source: s, path: at, window: window, view: at.apply(s.Profile.View)}, nil
	}
	brief = brief && !slices.ContainsFunc(at.steps, func(s step) bool { return !s.brief })
	return selection{Source: s, path: at.without(step.timed)}.stretch(window, brief)
}

// stretch loads the same view of the past for another period.
func (s selection) stretch(window view.Period, brief bool) (selection, error) {
	need := s.Need
	if brief {
		need = collector.Counts
	}
	var err error
	if s.Profile, err = s.Within(collector.Window{From: window.From, To: window.To, ActivityOnly: brief, Timeless: s.timeless}, need); err != nil {
		return selection{}, err
	}
	if !window.To.IsZero() && window.To.Equal(window.From) { // no time at all must not widen to a coarse step
		s.Profile.View = s.Profile.View.During(window)
	}
	s.window, s.brief, s.view = window, brief, s.path.apply(s.Profile.View)
	return s, nil
}

// part loads the stacks of some of the view's time. PID~N keeps its meaning, though fewer processes had that PID then.
func (s selection) part(period view.Period) (selection, error) {
	part, err := s.stretch(series.Overlap(period, s.window), false)
	if err != nil {
		return selection{}, err
	}
	steps := slices.Clone(s.path.steps)
	for i, step := range steps {
		if id := step.process; id != nil && id.back > 0 {
			meant, _ := s.Profile.View.ProcessInfo(id.pid, id.back)
			for back := range id.back {
				if info, ok := part.Profile.View.ProcessInfo(id.pid, back); ok && info.Name == meant.Name && isSameRun(meant, info) {
					steps[i].filter = func(v view.View) view.View { return v.Process(id.pid, back) }
					break
				}
			}
		}
	}
	part.view = Path{steps}.apply(part.Profile.View)
	return part, nil
}

// Select returns the source's profile with only the samples of a path.
func Select(source Source, at Path) (collector.Profile, error) {
	if at.Compares() {
		return collector.Profile{}, refusal.New(refusal.Invalid, "%s is a comparison, not a view; leave out vs/ or against/", at)
	}
	s, err := source.load(at, false)
	if err == nil && s.hasReadings() { // anywhere but in the past they would pass for blocks, and be added up
		source.timeless = true
		s, err = source.load(at, false)
	}
	s.Profile.View = s.view
	return s.Profile, err
}
