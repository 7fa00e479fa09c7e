// Package flame draws stacks as a flame graph: one SVG file that needs nothing else.
//
// The tree of calls is written twice. A few thousand of its widest frames are plain shapes, for
// viewers that run no script. A much larger part is data, from which flame.js redraws whatever is zoomed into. Both
// parts have a budget, so the file's size does not grow with the profile. Callers are above their callees, which keeps
// the widest frames on the first screen however deep the stacks are.
package flame

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"io"
	"slices"
	"text/template"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

// Graph is what to draw.
type Graph struct {
	Title string
	Unit  string // of the stacks' values
	Notes []string
	// Calls has the stacks of one view. If it has a second's too, the graph shows how each frame's share has changed
	// from that base.
	Calls view.CallTree
	Rates *Rates // nil compares shares
}

// ByName is what View.CallTree should tell frames apart by in a graph with a base: between runs a binary's path
// changes, and so does a method's tier.
func ByName(f view.Frame) view.Frame { return view.Frame{Method: f.Method} }

// The page's geometry, in pixels. The script takes the window's width instead.
const (
	pageWidth  = 1200
	margin     = 10
	graphWidth = pageWidth - 2*margin
	rowHeight  = 18
	notesTop   = 76
)

const (
	scriptBudget         = 2 << 20 // bytes, roughly
	shapesBudget         = 100_000 // in the same measure; a frame costs some seven times more as a shape
	boxBytes, labelBytes = 24, 16
)

var (
	//go:embed flame.js
	script string
	//go:embed flame.svg.tmpl
	pageSource   string
	pageTemplate = template.Must(template.New("flame").Parse(pageSource))
)

// page fills the template. Its texts are printable, and the template escapes them for XML.
type page struct {
	Width, Height, Top int
	Title              string
	Notes              []noteLine
	Legend             []legendEntry
	Shapes             []shape
	Data, Script       string
}

type noteLine struct {
	Y    int
	Text string
}

// Write writes the graph as SVG. The same stacks, in any order, give the same bytes.
func Write(w io.Writer, g Graph) error {
	t := newTree(g)
	g.Calls = view.CallTree{} // the largest thing that we hold
	p := page{Width: pageWidth, Top: notesTop, Title: svgtext.Printable(g.Title), Script: script}
	for _, note := range slices.Concat(g.Notes, t.notes(len(g.Notes) > 0)) {
		for _, line := range svgtext.Wrap(svgtext.Printable(note), svgtext.CharsIn(graphWidth)) {
			p.Notes = append(p.Notes, noteLine{p.Top + rowHeight/2, line})
			p.Top += rowHeight
		}
	}
	p.Height = p.Top + margin
	if t.width(t.total) > 0 {
		unit := svgtext.Printable(g.Unit)
		boxes := t.boxes(scriptBudget, 0)
		colours := newPalette(t, boxes)
		p.Legend = colours.legend(boxes)
		p.Shapes = t.shapes(t.boxes(shapesBudget, 1.0/graphWidth), colours, unit)
		for _, s := range p.Shapes {
			p.Height = max(p.Height, p.Top+s.Y+rowHeight+margin)
		}
		// Marshal writes <, > and & as \u escapes, so the result needs none for XML.
		data, err := json.Marshal(newScriptData(t, boxes, colours, unit, p.Top))
		if err != nil {
			return err
		}
		p.Data = string(data)
	}
	out := bufio.NewWriter(w)
	if err := pageTemplate.Execute(out, p); err != nil {
		return err
	}
	return out.Flush()
}
