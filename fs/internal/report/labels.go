package report

import (
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/text"
)

// labelFiles says how a label shows in a view: as a table, as that table under vs/ and against/, and as the step LABEL/VALUE.
type labelFiles struct {
	label     view.Label
	table     string
	column    string
	syntax    string                                  // of a value, for help
	normalize func(pathname.Pattern) pathname.Pattern // from a value as people type it; nil if there is one spelling
}

// labels lacks the thread's name, whose table and step go by thread id first.
func labels() []labelFiles {
	return []labelFiles{
		{label: labelNamed("cgroup"), table: "cgroups", column: "cgroup", syntax: "PATH", normalize: cgroupPath},
	}
}

func labelNamed(name string) view.Label {
	l, ok := view.ParseLabel(name)
	if !ok {
		panic("the collector has no label " + name)
	}
	return l
}

// cgroupPath accepts a missing leading slash and an extra trailing one. Markers such as [unknown] have neither.
func cgroupPath(name pathname.Pattern) pathname.Pattern {
	if name == "" || name == "\x00" || name[0] == '[' {
		return name
	}
	return pathname.Pattern("/" + strings.Trim(string(name), "/"))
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
		all = append(all, report{name: l.table, table: ranked(labelRows(l.label), text.Name(l.column))})
	}
	return all
}

func labelComparisons(compared comparer) (all []report) {
	for _, l := range labels() {
		all = append(all, report{name: l.table, table: compared(byLastCell(labelRows(l.label)), text.Name(l.column))})
	}
	return all
}

func labelSteps() (all []StepKind) {
	for _, l := range labels() {
		all = append(all, StepKind{Name: l.label.String(), Syntax: l.syntax, parse: l.parseStep, brief: true, rows: labelRows(l.label)})
	}
	return all
}

func (l labelFiles) parseStep(_ string, value pathname.Pattern) (step, error) {
	if l.normalize != nil {
		value = l.normalize(value)
	}
	filter := func(v view.View, match view.Match) view.View { return v.Label(l.label, match) }
	return byName(value, filter, lastCells(labelRows(l.label))), nil
}
