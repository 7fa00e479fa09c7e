// Package report is what a view holds: the tables of reports (reports.go), of path steps (steps.go) and of labels
// (labels.go). Listings, JSON twins, help and hints all come from those, so a new report is one entry and one function.
package report

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
)

const maxSteps = 32

// Path is the steps from a counter's top view to a filtered one. It is a value, and holds no samples.
type Path struct{ steps []step }

// step is one KIND/ELEMENT pair, such as process/java. Besides filtering, it may give the view more files.
type step struct {
	kind    string
	element string // as written
	filter  func(view.View) view.View
	need    collector.Need
	timed   bool // it does not apply to the base of a comparison

	// A step that selects by name can say which names there are, for when it selects nothing.
	name    string
	names   func(view.View) []string
	slashes bool // those names can have slashes

	base          string     // adds the comparisons
	process       *processID // adds status
	callers       view.Match // adds callers
	callees       view.Match // adds callees
	listingMethod view.Match // adds source and asm
}

type processID struct {
	pid  int32
	back int
}

func (s step) String() string { return s.kind + "/" + s.element }

// Top reports whether the path is a counter's whole view.
func (p Path) Top() bool { return len(p.steps) == 0 }

// Base returns the session that the path compares with, or "".
func (p Path) Base() string { return p.last(func(s step) bool { return s.base != "" }).base }

// TakesPath reports whether the last step selects by a name that can have slashes.
func (p Path) TakesPath() bool { return !p.Top() && p.steps[len(p.steps)-1].slashes }

// Append returns the path one step longer. It only reads the element, and fails only if that is malformed.
func (p Path) Append(kind StepKind, element string) (Path, error) {
	if len(p.steps) == maxSteps {
		return Path{}, refusal.New(refusal.Invalid, "a path can narrow a view %d times at most", maxSteps)
	}
	name, err := pathname.Decode(element)
	if err != nil {
		return Path{}, err
	}
	s, err := kind.parse(element, name)
	if err != nil {
		return Path{}, err
	}
	if s.base != "" && p.Base() != "" {
		return Path{}, refusal.New(refusal.Invalid, "this view is already compared with %s; a path can have one vs/", p.Base())
	}
	s.kind, s.element, s.need = kind.Name, element, kind.need
	return Path{append(slices.Clip(p.steps), s)}, nil
}

func (p Path) String() string {
	parts := make([]string, len(p.steps))
	for i, s := range p.steps {
		parts[i] = s.String()
	}
	return strings.Join(parts, "/")
}

// last returns the latest step that passes the test, or the zero step.
func (p Path) last(test func(step) bool) step {
	for _, s := range slices.Backward(p.steps) {
		if test(s) {
			return s
		}
	}
	return step{}
}

func (p Path) process() *processID {
	return p.last(func(s step) bool { return s.process != nil }).process
}
func (p Path) callers() view.Match {
	return p.last(func(s step) bool { return s.callers != nil }).callers
}
func (p Path) callees() view.Match {
	return p.last(func(s step) bool { return s.callees != nil }).callees
}

func (p Path) need() collector.Need {
	need := collector.Counts
	for _, s := range p.steps {
		need = max(need, s.need)
	}
	return need
}

func (p Path) without(drop func(step) bool) Path {
	return Path{slices.DeleteFunc(slices.Clone(p.steps), drop)}
}

func (p Path) apply(v view.View) view.View {
	for _, s := range p.steps {
		v = s.filter(v)
	}
	return v
}
