// Package chart draws a rate over time as stacked columns: one SVG file with no script.
package chart

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/template"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/series"
	"github.com/proffs/proffs/fs/internal/svgtext"
	"github.com/proffs/proffs/fs/internal/when"
)

// Chart is what to draw.
type Chart struct {
	Title, Caption string
	Notes          []string
	Zone           *time.Location
	Unit           float64 // the value a second that is shown as 1
	Runs           series.Runs
	Steps          []series.Step
	Rows           []view.StepRow // of those steps
}

// The page's geometry, in pixels.
const (
	pageWidth, margin     = 1200, 10
	plotLeft, plotTop     = 70, 64
	plotWidth, plotHeight = 1090, 320
	plotBottom            = plotTop + plotHeight
	legendTop             = plotBottom + 50
	lineHeight            = 18
	legendColumns         = 2
	legendWidth           = plotWidth / legendColumns
)

// colours has one for each of the largest names, and last that of all the others.
var colours = []string{"#4e79a7", "#f28e2b", "#e15759", "#76b7b2", "#59a14f", "#edc948", "#b07aa1", "#ff9da7", "#9c755f", "#bab0ac"}

const restName = "[the rest]"

var (
	//go:embed chart.svg.tmpl
	pageSource   string
	pageTemplate = template.Must(template.New("chart").Parse(pageSource))
)

// page fills the template. Its texts are printable, and the template escapes them for XML.
type page struct {
	Width, Height               int
	Title, Caption              string
	Plot                        box
	Gaps, Boxes                 []box
	Rates, Times, Legend, Notes []label
}

type box struct {
	X, Y, Width, Height float64
	Fill, Tooltip       string
}

type label struct {
	X, Y       float64
	Text, Fill string
}

// Write writes the chart as SVG. The same rows, in any order, give the same bytes.
func Write(w io.Writer, c Chart) error {
	p := page{
		Width: pageWidth, Title: svgtext.Printable(c.Title), Caption: svgtext.Printable(c.Caption),
		Plot: box{X: plotLeft, Y: plotTop, Width: plotWidth, Height: plotHeight},
	}
	names := c.largestNames()
	if len(c.Steps) > 0 {
		c.plot(&p, names)
	}
	for i, name := range names {
		at := label{X: float64(plotLeft + i%legendColumns*legendWidth), Y: float64(legendTop + i/legendColumns*lineHeight)}
		at.Text, at.Fill = svgtext.Shorten(svgtext.Printable(name), svgtext.CharsIn(legendWidth-30)), colours[i]
		p.Legend = append(p.Legend, at)
	}
	p.Height = legendTop + (len(names)+legendColumns-1)/legendColumns*lineHeight + lineHeight
	for _, note := range c.Notes {
		for _, line := range svgtext.Wrap(svgtext.Printable(note), svgtext.CharsIn(pageWidth-2*margin)) {
			p.Notes = append(p.Notes, label{X: margin, Y: float64(p.Height), Text: line})
			p.Height += lineHeight
		}
	}
	out := bufio.NewWriter(w)
	if err := pageTemplate.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}

// largestNames returns a name for each colour in use. Names rank by their highest rate as well as their sum, so that
// a brief peak has its name in a long chart.
func (c Chart) largestNames() []string {
	sums, peaks := map[string]float64{}, map[string]float64{}
	seconds := c.Runs.Seconds()
	for _, r := range c.Rows {
		sums[r.Name] += float64(r.Value)
		peaks[r.Name] = max(peaks[r.Name], float64(r.Value)/max(c.Steps[r.Step].Seconds, 1))
	}
	names := slices.Sorted(maps.Keys(sums))
	largestFirst := func(size func(string) float64) func(a, b string) int {
		return func(a, b string) int { return cmp.Compare(size(b), size(a)) }
	}
	slices.SortStableFunc(names, largestFirst(func(name string) float64 { return sums[name]/seconds + peaks[name]/4 }))
	shown := names[:min(len(names), len(colours)-1)]
	slices.SortStableFunc(shown, largestFirst(func(name string) float64 { return sums[name] }))
	if len(names) > len(shown) {
		return append(shown, restName)
	}
	return shown
}

func (c Chart) plot(p *page, names []string) {
	values, totals := make([][]uint64, len(c.Steps)), make([]uint64, len(c.Steps))
	for i := range values {
		values[i] = make([]uint64, len(names))
	}
	for _, r := range c.Rows {
		layer := slices.Index(names, r.Name)
		if layer < 0 {
			layer = len(names) - 1
		}
		values[r.Step][layer] += r.Value
		totals[r.Step] += r.Value
	}
	rate := func(value uint64, step int) float64 { return float64(value) / c.Steps[step].Seconds / c.Unit }
	// A sample or two in a sliver of a step must not set the scale.
	longest := slices.MaxFunc(c.Steps, func(a, b series.Step) int { return cmp.Compare(a.Seconds, b.Seconds) }).Seconds
	var highest float64
	for i, total := range totals {
		highest = max(highest, rate(total, i)*min(1, 4*c.Steps[i].Seconds/longest))
	}
	x, y := timeAxis{c.Runs.Span(), c.Zone}, newRateAxis(highest)
	p.Times, p.Rates = x.ticks(), y.ticks()
	for i, s := range c.Steps {
		column, below := x.box(s.Period()), 0.0
		for layer, value := range values[i] {
			if value == 0 {
				continue
			}
			column.Y, column.Height = y.at(below+rate(value, i)), y.at(below)-y.at(below+rate(value, i))
			column.Fill = colours[layer]
			column.Tooltip = fmt.Sprintf("%s\n%s: %s of %s", svgtext.Shorten(svgtext.Printable(names[layer]), 200),
				x.clock(s.Period().From), figure(rate(value, i)), figure(rate(totals[i], i)))
			p.Boxes, below = append(p.Boxes, column), below+rate(value, i)
		}
	}
	for _, gap := range c.Runs.Gaps() {
		if b := x.box(gap); b.Width >= 0.5 {
			b.Y, b.Height, b.Tooltip = plotTop, plotHeight, "the counter did not run: "+x.clock(gap.From)+".."+x.clock(gap.To)
			p.Gaps = append(p.Gaps, b)
		}
	}
}

func (a timeAxis) clock(t time.Time) string { return when.Format(t.In(a.zone)) }
