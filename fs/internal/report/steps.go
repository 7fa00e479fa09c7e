package report

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
)

// StepKind is a directory of a view, such as process or last. Each of its subdirectories is one step of a path, and
// a view itself. A kind with no Syntax, such as own, takes no element: its directory is the step.
type StepKind struct {
	Name, Syntax string
	parse        func(element string, name pathname.Pattern) (step, error) // an element as written, and decoded
	rows         func(view.View) []row                                     // whose views it lists; may be nil
	need         collector.Need
	Compares     bool // it names a base to compare with, and filters nothing
	ofBase       bool // it exists only after against/
	brief        bool // it asks about no stack, thread or CPU
	dotted       bool // an element may start with ..
}

// StepKinds is the table of the kinds of step.
func StepKinds() []StepKind {
	return slices.Concat([]StepKind{
		{Name: "process", Syntax: "PID|NAME", parse: byProcess, brief: true, rows: func(v view.View) []row { return append(processRows(v), programRows(v)...) }},
		{Name: "thread", Syntax: "TID|NAME", parse: byThread, rows: threadRows},
		{Name: "image", Syntax: "NAME", parse: byImage, rows: imageRows},
		{Name: "method", Syntax: "NAME", parse: byMethod, rows: methodRows, need: collector.Methods},
		{Name: "function", Syntax: "0xOFFSET", parse: byFunction, rows: functionRows, need: collector.Methods},
		{Name: "under", Syntax: "METHOD", parse: byStack, need: collector.Methods},
		{Name: "own", parse: ownFrames, need: collector.Lines},
		{Name: "from", Syntax: "PREFIX", parse: fromPrefix, need: collector.Methods},
		{Name: "cpu", Syntax: "N", parse: byCPU, rows: cpuRows},
	}, labelSteps(), []StepKind{
		{Name: "subtree", Syntax: "PATH", parse: bySubtree, brief: true},
		{Name: "tier", Syntax: "NAME", parse: byTier, rows: tierRows},
		{Name: "last", Syntax: "30s", parse: byAge, brief: true},
		{Name: "time", Syntax: "FROM..TO", parse: byTime, brief: true, dotted: true},
		{Name: "ago", Syntax: "1d", parse: movedBack, brief: true},
		{Name: "step", Syntax: "1m", parse: inSteps, brief: true},
		{Name: "head", Syntax: "N", parse: firstRows, brief: true},
		{Name: "vs", Syntax: "SESSION", parse: fromSession, Compares: true},
		{Name: "against", parse: startBase, Compares: true},
	})
}

// StepKinds returns the kinds of step that can follow the path.
func (p Path) StepKinds() []StepKind {
	if p.againstStep() < 0 {
		return StepKinds()
	}
	return append(StepKinds(), StepKind{Name: "session", Syntax: "NAME", parse: fromSession, Compares: true, ofBase: true})
}

// List returns the kind's subdirectories in a view, in order.
func (k StepKind) List(at Path, open func(collector.Need) (Source, error)) ([]string, error) {
	if k.rows == nil {
		return nil, nil
	}
	source, err := open(max(k.need, at.need()))
	if err != nil {
		return nil, err
	}
	var s selection
	if at.againstStep() < 0 {
		source.timeless = true
		s, err = source.load(at, false)
	} else { // what the base can have in the place of the view's step of this kind
		s, err = source.loadBase(Path{append(slices.Clip(at.steps), step{kind: k.Name, filter: keepAll})})
	}
	if err != nil {
		return nil, err
	}
	var elements []string
	for _, r := range k.rows(s.view) {
		if r.path == nil {
			continue
		}
		if own := strings.Split(r.path(), "/"); own[len(own)-2] == k.Name {
			elements = append(elements, own[len(own)-1])
		}
	}
	slices.Sort(elements)
	return slices.Compact(elements), nil
}

var (
	idSyntax        = regexp.MustCompile(`^[0-9]+$`)
	processIDSyntax = regexp.MustCompile(`^([0-9]+)(?:~([0-9]+))?$`)
)

func parseID(digits string) (int32, error) {
	id, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0, refusal.New(refusal.Invalid, "%s is too large for an id; for a name of digits, write the first as %%3%c", digits, digits[0])
	}
	return int32(id), nil
}

// byName makes a step that selects with a Match.
func byName(name pathname.Pattern, filter func(view.View, view.Match) view.View, names func(view.View) []string) step {
	return step{filter: func(v view.View) view.View { return filter(v, name.Match) }, name: string(name), names: names, slashes: true}
}

// lastCells returns the names in a table's last column.
func lastCells(rows func(view.View) []row) func(view.View) []string {
	return func(v view.View) []string {
		var names []string
		for _, r := range rows(v) {
			names = append(names, r.cells[len(r.cells)-1])
		}
		return names
	}
}

func byProcess(element string, name pathname.Pattern) (step, error) {
	parts := processIDSyntax.FindStringSubmatch(element)
	if parts == nil {
		return byTaskName(name, view.View.Program, lastCells(programRows), matchedProcesses), nil
	}
	pid, err := parseID(parts[1])
	if err != nil {
		return step{}, err
	}
	var back int32
	if parts[2] != "" {
		if back, err = parseID(parts[2]); err != nil {
			return step{}, err
		}
	}
	return step{
		filter:  func(v view.View) view.View { return v.Process(pid, int(back)) },
		process: &processID{pid, int(back)},
	}, nil
}

func byThread(element string, name pathname.Pattern) (step, error) {
	if !idSyntax.MatchString(element) {
		return byThreadName(name), nil
	}
	tid, err := parseID(element)
	return step{filter: func(v view.View) view.View { return v.Thread(tid) }}, err
}

func byImage(_ string, name pathname.Pattern) (step, error) {
	if strings.Contains(string(name), "/") {
		return byName(name, view.View.ImagePath, lastCells(imageRows)), nil
	}
	return byName(name, view.View.ImageBase, imageBaseNames), nil
}

func imageBaseNames(v view.View) []string {
	var names []string
	for _, image := range v.Images() {
		names = append(names, path.Base(image.Path))
	}
	return names
}

func byMethod(_ string, name pathname.Pattern) (step, error) {
	s := byName(name, view.View.Method, lastCells(methodRows))
	s.code = &code{method: name.Match}
	return s, nil
}

func byStack(element string, name pathname.Pattern) (step, error) {
	if offset, ok := parseOffset(element); ok && strings.HasPrefix(strings.ToLower(element), "0x") {
		return step{filter: func(v view.View) view.View { return v.UnderFunction(offset) }, code: &code{offset: offset, under: true}, notes: noOffsetsNote}, nil
	}
	s := byName(name, view.View.Under, lastCells(methodRows))
	s.code = &code{method: name.Match, under: true}
	return s, nil
}

func byCPU(element string, name pathname.Pattern) (step, error) {
	if !idSyntax.MatchString(string(name)) {
		return step{}, malformed(element, "a CPU's number, as in cpu/0")
	}
	cpu, err := parseID(string(name))
	return step{filter: func(v view.View) view.View { return v.CPU(cpu) }}, err
}

func bySubtree(_ string, name pathname.Pattern) (step, error) {
	filter := func(v view.View, root view.Match) view.View {
		return v.Cgroup(func(cgroup string) bool {
			for !root(cgroup) {
				parent := path.Dir(cgroup)
				if parent == cgroup {
					return false
				}
				cgroup = parent
			}
			return true
		})
	}
	return byName(cgroupPath(name), filter, lastCells(labelRows(labelNamed("cgroup")))), nil
}

func byTier(element string, name pathname.Pattern) (step, error) {
	tier, ok := view.ParseTier(strings.ToLower(string(name)))
	if !ok {
		var tiers []string
		for t := range view.NoTier {
			tiers = append(tiers, t.String())
		}
		return step{}, malformed(element, "a tier: "+strings.Join(tiers, ", "))
	}
	return step{filter: func(v view.View) view.View { return v.Tier(tier) }}, nil
}

func keepAll(v view.View) view.View { return v }

func malformed(element, wanted string) error {
	return refusal.New(refusal.Invalid, "%q is not %s", element, wanted)
}
