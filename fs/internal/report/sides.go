package report

import (
	"slices"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/pathname"
)

// A comparison has two sides: the view, and its base. vs/ names a session as the base; the steps after against/ say
// how the base differs from the view.

func fromSession(_ string, name pathname.Pattern) (step, error) {
	return step{filter: keepAll, base: string(name)}, nil
}

func startBase(string, pathname.Pattern) (step, error) {
	return step{filter: keepAll, against: true}, nil
}

// Compares reports whether the path has vs/ or against/.
func (p Path) Compares() bool { return p.Base() != "" || p.againstStep() >= 0 }

func (p Path) againstStep() int {
	return slices.IndexFunc(p.steps, func(s step) bool { return s.against })
}

// lacksBase reports whether the path ends in against/.
func (p Path) lacksBase() bool { return !p.Top() && p.steps[len(p.steps)-1].against }

// checkComparison refuses a step that would give the path a second base.
func (p Path) checkComparison(kind StepKind) error {
	switch {
	case !kind.Compares, kind.ofBase && p.Base() == "":
	case p.Base() != "":
		return refusal.New(refusal.Invalid, "this view is already compared with %s; a path can have one vs/ or against/", p.Base())
	case p.Compares():
		return refusal.New(refusal.Invalid, "a path can have one vs/ or against/; for a session as the base, write against/session/NAME")
	}
	return nil
}

// viewSide returns the steps before against/.
func (p Path) viewSide() Path {
	if i := p.againstStep(); i >= 0 {
		return Path{p.steps[:i]}
	}
	return p
}

// baseSide returns the view's steps, with those after against/ in the place of those of their kind.
func (p Path) baseSide() Path {
	i := p.againstStep()
	if i < 0 {
		return p.without(step.timed)
	}
	sameKind := func(a, b step) bool { return a.kind == b.kind || a.period != nil && b.period != nil }
	changes := p.steps[i+1:]
	var steps []step
	placed := make([]bool, len(changes))
	for _, s := range p.steps[:i] {
		replaced := false
		for n, change := range changes {
			if sameKind(s, change) {
				if !placed[n] {
					steps = append(steps, change)
				}
				replaced, placed[n] = true, true
			}
		}
		if !replaced {
			steps = append(steps, s)
		}
	}
	for n, change := range changes {
		if !placed[n] {
			steps = append(steps, change)
		}
	}
	return Path{steps}
}

// base returns the other side of the comparison.
func (q *query) base() (*query, error) {
	s, err := q.loadBase(q.whole)
	if err != nil {
		return nil, err
	}
	if s.Profile.Event != q.Profile.Event && q.whole.Base() != "" {
		return nil, refusal.New(refusal.Invalid, "the session %s counted %s and this counter counts %s; compare with a session of the same event",
			q.whole.Base(), s.Profile.Event, q.Profile.Event)
	} else if s.Profile.Event != q.Profile.Event {
		return nil, refusal.New(refusal.Invalid, "this counter counted %s at the time of the base, and %s at that of the view; compare times of the same event",
			s.Profile.Event, q.Profile.Event)
	}
	return newQuery(s), nil
}

func (s Source) loadBase(at Path) (selection, error) {
	if session := at.Base(); session != "" {
		counter, err := s.counterName()
		if err != nil {
			return selection{}, err
		}
		profile, err := s.Base(session, counter)
		if err != nil {
			return selection{}, err
		}
		s = Source{Profile: profile, Now: s.Now, timeless: s.timeless}
	}
	return s.load(at.baseSide(), false)
}
