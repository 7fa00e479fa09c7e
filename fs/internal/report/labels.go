package report

import (
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/text"
)

// labelFiles says how a label shows in a view: as the step LABEL/VALUE, as a table, and as that table under vs/ and against/.
type labelFiles struct {
	name   string
	syntax string // of a value, for help
	step   func(value pathname.Pattern) step
	rows   func(view.View) []row
	views  func(view.View) []row // what the step lists, if that is more than the rows

	table   string // "" if it has none
	columns []text.Column
	keys    func(view.View) keyedRows
}

// labels lacks the thread's name, whose table and step go by thread id first, and the container's id, which shares
// those of its name.
func labels() []labelFiles {
	cgroups, services := labelRows(labelNamed("cgroup")), labelRows(labelNamed("service"))
	return []labelFiles{
		{name: "cgroup", syntax: "PATH", step: byCgroup, rows: cgroups, table: "cgroups", columns: []text.Column{text.Name("cgroup")}, keys: byLastCell(cgroups)},
		{
			name: "container", syntax: "NAME|ID", step: byContainer, rows: containerRows, views: containerViews,
			table: "containers", columns: []text.Column{text.Name("id"), text.Name("pod"), text.Name("name")}, keys: containerKeys,
		},
		{name: "pod", syntax: "NAME", step: byPod, rows: podRows},
		{name: "service", syntax: "UNIT", step: byService, rows: services, table: "services", columns: []text.Column{text.Name("unit")}, keys: byLastCell(services)},
	}
}

func labelNamed(name string) view.Label {
	l, ok := view.ParseLabel(name)
	if !ok {
		panic("the collector has no label " + name)
	}
	return l
}

// byLabel selects the values of a label that match.
func byLabel(label string, value pathname.Pattern, match view.Match) step {
	l := labelNamed(label)
	return byName(value, func(v view.View, _ view.Match) view.View { return v.Label(l, match) }, lastCells(labelRows(l)))
}

func byCgroup(path pathname.Pattern) step {
	return byLabel("cgroup", cgroupPath(path), cgroupPath(path).Match)
}

// cgroupPath accepts a missing leading slash and an extra trailing one. Markers such as [unknown] have neither.
func cgroupPath(name pathname.Pattern) pathname.Pattern {
	if name == "" || name == "\x00" || name[0] == '[' {
		return name
	}
	return pathname.Pattern("/" + strings.Trim(string(name), "/"))
}

// byService lets .service be left out, as systemctl does. A user's manager stands for that user's units too.
func byService(name pathname.Pattern) step {
	is := func(unit string) bool { return name.Match(unit) || unit == string(name)+".service" }
	s := byLabel("service", name, func(unit string) bool {
		manager, _, _ := strings.Cut(unit, "/")
		return is(unit) || is(manager)
	})
	s.names = withShortNames(s.names, func(unit string) string { return strings.TrimSuffix(unit, ".service") })
	return s
}

// withShortNames has typos measured against the names as people type them.
func withShortNames(names func(view.View) []string, short func(string) string) func(view.View) []string {
	return func(v view.View) []string {
		all := names(v)
		for _, name := range all {
			if short(name) != name {
				all = append(all, short(name))
			}
		}
		return all
	}
}

func labelRows(l view.Label) func(view.View) []row {
	return func(v view.View) []row {
		return rowsOf(v.ByLabel(l), func(r view.LabelRow) row {
			return row{Weight: r.Weight, cells: []string{r.Text}, path: atName(l.String(), r.Text)}
		})
	}
}

func labelReports() (all []report) {
	for _, l := range labels() {
		if l.table != "" {
			all = append(all, report{name: l.table, table: ranked(l.rows, l.columns...)})
		}
	}
	return all
}

func labelComparisons(compared comparer) (all []report) {
	for _, l := range labels() {
		if l.table != "" {
			all = append(all, report{name: l.table, table: compared(l.keys, l.columns...)})
		}
	}
	return all
}

func labelSteps() (all []StepKind) {
	for _, l := range labels() {
		if l.views == nil {
			l.views = l.rows
		}
		parse := func(_ string, value pathname.Pattern) (step, error) { return l.step(value), nil }
		all = append(all, StepKind{Name: l.name, Syntax: l.syntax, parse: parse, brief: true, rows: l.views})
	}
	return all
}
