package flame

import (
	"fmt"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

// The rules of drawing. shapes.js gets them from here.
const (
	minBoxWidth  = 2    // pixels; narrower neighbours are drawn as one box
	minTextWidth = 28   // pixels
	textPadding  = 6    // pixels
	freeRows     = 30   // later rows must earn their room:
	minLegible   = 0.08 // so much of the graph's width must be in boxes that have text
	maxRows      = 60   // of the plain shapes
	maxShapes    = 3000
)

const restText = "more…"

var foldSigns = map[kind]string{recursionFold: "↻ ", libraryFold: "▸ ", unnamedFold: "▸ ", trunkFold: "▸ "}

var foldTexts = map[kind]string{
	recursionFold: "recursion: up to %d frames, all of methods that are above it too",
	libraryFold:   "%d library frames in a row",
	unnamedFold:   "%d frames in a row with no name",
	trunkFold:     "%d frames that nearly all stacks here start with",
}

// shape is a box as viewers without script see it.
type shape struct {
	X, Width            float64
	Y                   int
	Fill, Text, Tooltip string
	Hatched             bool
}

// shapes lays out the first picture, row by row. What is not drawn under a box is a restBox, since a gap would read as
// time spent in the box itself.
func (t *tree) shapes(colours *palette) []shape {
	type placed struct {
		*box
		x float64
	}
	var shapes []shape
	row := []placed{{t.rootBox(), margin}}
	for depth := 0; len(row) > 0; depth++ {
		var legible float64
		for _, b := range row {
			shapes = append(shapes, t.shape(b.box, b.x, depth, colours))
			if b.kind != restBox && b.width*graphWidth >= minTextWidth {
				legible += b.width
			}
		}
		isLast := depth >= freeRows && legible < minLegible || depth >= maxRows || len(shapes) >= maxShapes
		var next []placed
		for _, parent := range row {
			if parent.kind == restBox {
				continue
			}
			x, rest := parent.x, &box{kind: restBox}
			for _, b := range t.below(parent.box) {
				if isLast || b.width*graphWidth < minBoxWidth {
					rest.add(b.weight)
					continue
				}
				next = append(next, placed{t.folded(b), x})
				x += b.width * graphWidth
			}
			if rest.width = t.scale.width(rest.weight); rest.width*graphWidth >= minBoxWidth/2 {
				next = append(next, placed{rest, x})
			}
		}
		row = next
	}
	return shapes
}

func (t *tree) shape(b *box, x float64, depth int, colours *palette) shape {
	const maxTooltipChars = 200
	s := shape{X: x, Y: depth * rowHeight, Width: b.width * graphWidth}
	chars := svgtext.CharsIn(s.Width - textPadding)
	var lines []string
	switch b.kind {
	case rootBox:
		s.Fill, s.Text, lines = colours.Root, "all", []string{"all"}
	case restBox:
		s.Fill, s.Text, lines = colours.Rest, "…", []string{restText}
		if svgtext.Fits(restText, chars) {
			s.Text = restText
		}
	default:
		n := &t.names[b.name]
		tier, mixed := t.tier(b)
		s.Fill, s.Text = colours.Tiers[tier][n.shade()], n.fit(chars)
		lines = []string{svgtext.Shorten(n.full, maxTooltipChars)}
		if place := t.place(n, tier, mixed); place != "" {
			lines = append(lines, svgtext.Shorten(place, maxTooltipChars))
		}
		if n.mark != "" {
			s.Fill, s.Hatched, lines = colours.Mark, true, append(lines, marks[n.mark])
		}
		if b.kind != frameBox {
			s.Text, lines = foldLabel(b, n, chars), append(lines, fmt.Sprintf(foldTexts[b.kind], b.frames))
		}
	}
	if t.scale.Differential {
		s.Fill = colours.change(t.scale.measure(b.weight))
	}
	if s.Width < minTextWidth {
		s.Text = ""
	} else {
		s.Tooltip = strings.Join(append(lines, t.scale.figures(b.weight)), "\n")
	}
	return s
}

// foldLabel is a fold's first name between its sign and, if there is room, the number of its other frames.
func foldLabel(b *box, n *name, chars int) string {
	const signChars, roomForCount = 2, 16
	count := ""
	if chars >= roomForCount {
		count = fmt.Sprintf(" +%d", b.frames-1)
	}
	return foldSigns[b.kind] + n.fit(chars-signChars-len(count)) + count
}

// place says where a frame's code is, if that is one place.
func (t *tree) place(n *name, tier view.Tier, mixed bool) string {
	switch {
	case t.scale.Differential || tier == view.NoTier:
		return ""
	case mixed:
		return tier.String() + " among other tiers, " + n.image
	}
	return tier.String() + ", " + n.image
}
