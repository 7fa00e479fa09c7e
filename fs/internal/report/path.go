// Package report is what a view holds: the tables of reports (reports.go), of path steps (steps.go) and of labels
// (labels.go). Listings, JSON twins, help and hints all come from those, so a new report is one entry and one function.
package report

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/when"
)

const maxSteps = 32

// Path is the steps from a counter's top view to a filtered one. It is a value, and holds no samples.
type Path struct{ steps []step }

// step is one KIND/ELEMENT pair, such as process/java, or a KIND that takes no element. Besides filtering, it may give the view more files.
type step struct {
	kind    string
	element string // as written
	filter  func(view.View) view.View
	need    collector.Need
	brief   bool // it asks about no stack, thread or CPU

	period func(when.Present) (view.Period, error) // of last/ and time/
	ago    time.Duration
	stride time.Duration // of step/
	head   int           // of head/

	// A step that selects by name can say which names there are, for when it selects nothing.
	name    string
	names   func(view.View) []string
	slashes bool // those names can have slashes

	notes func(*query) []string // for every report below it; may be nil
	cuts  bool                  // it drops the inner frames of stacks

	base    string     // the session to compare with
	against bool       // the steps after it are about the base
	process *processID // adds status
	code    *code      // adds callers, and either callees or source and asm
}

// code is the method or function that a step selects by.
type code struct {
	method view.Match // nil for a function
	offset uint64
	under  bool // it may be anywhere on the stack
}

type processID struct {
	pid  int32
	back int
}

func (s step) String() string { return path.Join(s.kind, s.element) }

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
	encoded := element
	if rest, ok := strings.CutPrefix(element, ".."); ok && kind.dotted {
		encoded = "%2E." + rest
	}
	name, err := pathname.Decode(encoded)
	if err != nil {
		return Path{}, err
	}
	s, err := kind.parse(element, name)
	if err != nil {
		return Path{}, err
	}
	if err := p.checkComparison(kind); err != nil {
		return Path{}, err
	}
	s.kind, s.element, s.need, s.brief = kind.Name, element, kind.need, kind.brief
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

// codeStep returns the index of the latest step that selects by code and passes the test, or -1.
func (p Path) codeStep(test func(*code) bool) int {
	for i, s := range slices.Backward(p.steps) {
		if s.code != nil && test(s.code) {
			return i
		}
	}
	return -1
}

// These say which step the files callers, callees, and source and asm are about.
func (p Path) callersStep() int { return p.codeStep(func(*code) bool { return true }) }
func (p Path) calleesStep() int { return p.codeStep(func(c *code) bool { return c.under }) }
func (p Path) listingStep() int { return p.codeStep(func(c *code) bool { return !c.under }) }

// cutAfter returns the first step after step i that drops inner frames, or "".
func (p Path) cutAfter(i int) string {
	for _, s := range p.steps[i+1:] {
		if s.cuts {
			return s.String()
		}
	}
	return ""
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
