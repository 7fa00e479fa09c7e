package report

import (
	"path"
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/text"
)

// report is a file of a view. It has one of table, which gives it a JSON twin, content and stream.
type report struct {
	name    string
	table   func(*query) (text.Table, error)
	content func(*query) ([]byte, error)
	stream  func(*query) (content.Content, error)
	in      *availability // nil: in every view
	need    collector.Need
	brief   func(Path) bool // whether it can do without stacks, threads and CPUs; nil: never
}

// availability says which views have a report, if not all do.
type availability struct {
	syntax string // for help
	has    func(Path) bool
}

func always(Path) bool { return true }

func reports() []report {
	var (
		inProcess = &availability{"process/PID", func(p Path) bool { return p.process() != nil }}
		onMethod  = &availability{"under/METHOD", func(p Path) bool { return p.callersStep() >= 0 }}
		inMethod  = &availability{"method/NAME", func(p Path) bool { return p.listingStep() >= 0 }}
		onStack   = &availability{"under/METHOD", func(p Path) bool { return p.calleesStep() >= 0 }}
	)
	return slices.Concat([]report{
		{name: "samples", content: samples},
		{name: "value", content: value},
		{name: "processes", table: ranked(processRows, number("pid"), text.Name("name"))},
		{name: "programs", table: ranked(programRows, number("processes"), text.Name("name"))},
		{name: "threads", table: threads},
		{name: "images", table: ranked(imageRows, text.Name("image"))},
		{name: "methods", table: methods, need: collector.Methods},
		{name: "functions", table: functions, need: collector.Methods},
		{name: "cpus", table: ranked(cpuRows, number("cpu"))},
	}, labelReports(), []report{
		{name: "tiers", table: ranked(tierRows, text.Name("tier"))},
		{name: "timeline", table: timeline, brief: always},
		{name: "activity", table: activity, brief: always},
		{name: "activity.svg", content: activityChart, brief: ofManyPrograms, need: collector.Methods},
		{name: "spikes", table: spikes, brief: always, need: collector.Methods},
		{name: "lines", table: lines, need: collector.Lines},
		{name: "stacks", stream: stacks, need: collector.Methods},
		{name: "flame.svg", content: flameGraph, need: collector.Methods},
		{name: "pprof", stream: pprofProfile, need: collector.Lines},
		{name: "callers", table: callers, in: onMethod},
		{name: "callees", table: callees, in: onStack},
		{name: "source", content: source, in: inMethod, need: collector.Lines},
		{name: "asm", content: asm, in: inMethod, need: collector.Lines},
		{name: "status", content: processStatus, in: inProcess},
	})
}

// comparisons take the place of the reports under vs/SESSION and against/.
func comparisons(compared comparer, flameGraph func(*query) ([]byte, error)) []report {
	return slices.Concat([]report{
		{name: "methods", table: compared(methodKeys, text.Name("image"), text.Name("method")), need: collector.Methods},
		{name: "images", table: compared(imageKeys, text.Name("image"))},
		{name: "programs", table: compared(byLastCell(programRows), text.Name("name"))},
	}, labelComparisons(compared), []report{
		{name: "tiers", table: compared(byLastCell(tierRows), text.Name("tier"))},
		{name: "flame.svg", content: flameGraph, need: collector.Methods},
	})
}

// Usages lists the reports for help.
func Usages() []string {
	var names []string
	for _, r := range reports() {
		if r.in == nil {
			names = append(names, r.name)
		} else {
			names = append(names, r.in.syntax+"/"+r.name)
		}
	}
	return names
}

// Elsewhere returns where to find a report that this view lacks, or "" if no view has one of that name.
func (p Path) Elsewhere(name string) string {
	for _, r := range reports() {
		switch {
		case r.name != name && (r.table == nil || r.name+".json" != name):
		case r.in != nil && !r.in.has(p):
			return r.in.syntax + "/" + name
		case p.lacksBase():
			return path.Join(p.viewSide().String(), name) + ", or say after against/ how the base differs, as in against/ago/1d/methods"
		case p.againstStep() >= 0:
			return path.Join(p.viewSide().String(), name) + ", with no against/"
		case p.Base() != "":
			return path.Join(p.without(func(s step) bool { return s.base != "" }).String(), name) + ", with no vs/"
		}
	}
	return ""
}

// File is a file of one view.
type File struct {
	Name string
	Twin bool // the JSON form of a table
	at   Path
	of   report
}

// Files returns the view's files.
func (p Path) Files() []File {
	all := reports()
	switch {
	case p.lacksBase():
		return nil
	case p.againstStep() >= 0:
		all = comparisons(comparedByRate, flameGraphByRate)
	case p.Compares():
		all = comparisons(comparedByShare, flameGraphByShare)
	}
	var files []File
	for _, r := range all {
		if r.in != nil && !r.in.has(p) {
			continue
		}
		files = append(files, File{Name: r.name, at: p, of: r})
		if r.table != nil {
			files = append(files, File{Name: r.name + ".json", Twin: true, at: p, of: r})
		}
	}
	return files
}

// Need says which names must be ready before the file is read.
func (f File) Need() collector.Need { return max(f.of.need, f.at.need()) }

// Read runs the file's query.
func (f File) Read(source Source) (content.Content, error) {
	source.timeless = f.of.brief == nil // every report on time can be brief
	s, err := source.load(f.at.viewSide(), f.of.brief != nil && f.of.brief(f.at))
	if err != nil {
		return nil, err
	}
	q := newQuery(s)
	q.whole, q.showsNames = f.at, f.Need() >= collector.Methods && !s.brief
	if f.of.stream != nil {
		return f.of.stream(q)
	} else if f.of.table == nil {
		return content.Of(f.of.content(q))
	}
	table, err := f.of.table(q)
	switch {
	case err != nil:
		return nil, err
	case f.Twin:
		return q.cutToHead(table, true).JSON(), nil
	}
	return q.cutToHead(table, false).Text(), nil
}

// query is one read of one view.
type query struct {
	selection
	whole   Path // as it was written, with both sides of a comparison
	summary view.Summary
	// showsNames says that missing method names bear on the answer, so that their causes are worth notes.
	showsNames bool
}

func newQuery(s selection) *query { return &query{selection: s, summary: s.view.Summary()} }

// percent returns a value as a percentage of the view's total.
func (q *query) percent(value uint64) float64 {
	if q.summary.Value == 0 {
		return 0
	}
	return 100 * float64(value) / float64(q.summary.Value)
}
