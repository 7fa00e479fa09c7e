package report

import (
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xhit/go-str2duration/v2"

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
}

// StepKinds is the table of the kinds of step.
func StepKinds() []StepKind {
	return slices.Concat([]StepKind{
		{Name: "process", Syntax: "PID|NAME", parse: byProcess, rows: func(v view.View) []row { return append(processRows(v), programRows(v)...) }},
		{Name: "thread", Syntax: "TID|NAME", parse: byThread, rows: threadRows},
		{Name: "image", Syntax: "NAME", parse: byImage, rows: imageRows},
		{Name: "method", Syntax: "NAME", parse: byMethod, rows: methodRows, need: collector.Methods},
		{Name: "function", Syntax: "0xOFFSET", parse: byFunction, rows: functionRows, need: collector.Methods},
		{Name: "under", Syntax: "METHOD", parse: byStack, need: collector.Methods},
		{Name: "own", parse: ownFrames, need: collector.Lines},
		{Name: "from", Syntax: "PREFIX", parse: fromPrefix, need: collector.Methods},
		{Name: "cpu", Syntax: "N", parse: byCPU, rows: cpuRows},
	}, labelSteps(), []StepKind{
		{Name: "subtree", Syntax: "PATH", parse: bySubtree},
		{Name: "tier", Syntax: "NAME", parse: byTier, rows: tierRows},
		{Name: "last", Syntax: "30s", parse: byAge},
		{Name: "time", Syntax: "FROM-TO", parse: byTime},
		{Name: "vs", Syntax: "SESSION", parse: against, Compares: true},
	})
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
	var elements []string
	for _, r := range k.rows(at.apply(source.Profile.View)) {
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
	timeSyntax      = regexp.MustCompile(`^([0-9]+)(?:-([0-9]+))?$`)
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

func byAge(element string, name pathname.Pattern) (step, error) {
	age, err := str2duration.ParseDuration(strings.ToLower(string(name)))
	if err != nil || age <= 0 {
		return step{}, malformed(element, "a length of time with its unit, as in last/500ms, last/30s, last/5m, last/2h or last/1d")
	}
	return step{filter: func(v view.View) view.View { return v.Last(age) }, timed: true}, nil
}

func byTime(element string, name pathname.Pattern) (step, error) {
	const wanted = "Unix seconds, as `date +%s` prints them: time/SECOND, or time/FROM-TO with FROM first"
	parts := timeSyntax.FindStringSubmatch(string(name))
	if parts == nil {
		return step{}, malformed(element, wanted)
	}
	from, err := strconv.ParseInt(parts[1], 10, 64)
	if err != nil || from == math.MaxInt64 {
		return step{}, malformed(element, wanted)
	}
	to := from + 1
	if parts[2] != "" {
		if to, err = strconv.ParseInt(parts[2], 10, 64); err != nil || to < from {
			return step{}, malformed(element, wanted)
		}
	}
	return step{filter: func(v view.View) view.View { return v.Between(from, to) }, timed: true}, nil
}

func against(_ string, name pathname.Pattern) (step, error) {
	return step{filter: func(v view.View) view.View { return v }, base: string(name)}, nil
}

func malformed(element, wanted string) error {
	return refusal.New(refusal.Invalid, "%q is not %s", element, wanted)
}
