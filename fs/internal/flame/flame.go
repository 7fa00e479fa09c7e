// Package flame draws stacks as a flame graph: one SVG file that needs nothing else.
//
// The file has the graph twice. Plain shapes show its first picture, for viewers that run no script. The stacks
// themselves are there as data, from which the script draws that picture and all others. So what decides the first
// picture is written in both languages, and a test in a browser checks that they agree:
//
//	view.CallWalk         → profile → tree → data.go   → data.js
//	                                       → boxes.go  ≈ boxes.js    merging and folding
//	                                       → shapes.go ≈ shapes.js   rows, labels and tooltips
//	                                                     page.js     switches, zoom and search
//
// A profile is all the calls, and a tree those that fit in the file. Callers are above their callees, which keeps the
// widest frames on the first screen however deep the stacks are.
package flame

import (
	"fmt"

	"github.com/proffs/proffs/collector/view"
)

// Graph is what to draw.
type Graph struct {
	Title string
	Unit  string // of the samples' values
	Notes []string
	Side
	Base  *Side  // if set, the graph shows how each frame has changed from it
	Rates *Rates // nil compares shares
}

// Side is some samples, and when they were taken.
type Side struct {
	View view.View
	Time string // "" if it is not known
}

const (
	maxFileBytes = 2_000_000
	treeBytes    = 1_600_000 // the rest is for the shapes and the script
)

// Draw returns the graph as SVG.
func Draw(g Graph) ([]byte, error) { return draw(g, treeBytes) }

func draw(g Graph, budget int) ([]byte, error) {
	p := newProfile(g)
	if p.scale.width(p.total) == 0 {
		return newPage(g, p).render()
	}
	threads := p.byThread()
	// The size of a tree is only estimated, so a second try is sometimes needed.
	for {
		page := newPage(g, p)
		if err := page.add(p.prune(budget, threads)); err != nil {
			return nil, err
		}
		svg, err := page.render()
		if err != nil || len(svg) < maxFileBytes || budget == 0 {
			return svg, err
		}
		budget = int(0.85 * float64(budget) * maxFileBytes / float64(len(svg)))
	}
}

// leftOutNote says what a tree lacks, or is "" if it is whole.
func (t *tree) leftOutNote() string {
	share := t.shareLeftOut(t.rows)
	if share == 0 {
		return ""
	}
	return fmt.Sprintf("To stay under 2 MB, this file lacks the rarest calls: the stacks of %s of the graph have %s in their place. "+
		"A narrower view has more. Searches, callers and callees miss those calls.", roughPercent(share), leftOutName)
}

// threadsNote says what the graphs by thread lack beyond that.
func (t *tree) threadsNote() string {
	var share float64
	for _, rows := range t.threadRows {
		share += t.shareLeftOut(rows)
	}
	if share <= t.shareLeftOut(t.rows)*(1+1e-9) {
		return ""
	}
	return fmt.Sprintf("With this root, the stacks of %s of the graph have %s; process/PID/flame.svg and thread/TID/flame.svg have more.",
		roughPercent(share), leftOutName)
}

func roughPercent(share float64) string {
	if share < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}
