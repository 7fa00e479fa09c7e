package flame

import (
	"fmt"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

// shape is a frame as viewers without script see it.
type shape struct {
	X, Width            float64
	Y                   int
	Fill, Text, Tooltip string
}

func (t *tree) shapes(boxes []box, colours palette, unit string) []shape {
	const padding, maxTooltipChars = 6, 200
	var shapes []shape
	nextX := []float64{margin} // by depth
	for _, b := range boxes {
		x, width := nextX[b.depth], t.width(b.weight)*graphWidth
		nextX = append(nextX[:b.depth], x+width, x)
		l := t.labels[b.label]
		name := svgtext.Printable(l.Method)
		tooltip := svgtext.Shorten(name, maxTooltipChars) + "\n"
		if place := t.place(l); place != "" {
			tooltip += svgtext.Shorten(place, maxTooltipChars) + "\n"
		}
		shapes = append(shapes, shape{
			X: x, Width: width, Y: int(b.depth) * rowHeight, Fill: colours.fill(b).String(),
			Text: keepEnd(name, svgtext.CharsIn(width-padding)), Tooltip: tooltip + t.figures(b.weight, unit),
		})
	}
	return shapes
}

// place says where a frame's code is, if that is one place.
func (t *tree) place(l label) string {
	if l.role != code || t.differential || l.Tier == view.NoTier {
		return ""
	}
	return l.Tier.String() + ", " + svgtext.Shorten(svgtext.Printable(l.Image), maxNameChars)
}

// figures is the numbers in a tooltip. flame.js formats them in the same way.
func (t *tree) figures(w weight, unit string) string {
	if t.differential {
		return t.scale.describe(w)
	}
	now, _ := t.scale.measure(w)
	return fmt.Sprintf("%.2f%%, %d samples, %d %s", 100*now, w.samples, w.value, unit)
}

// keepEnd keeps the last characters, or none if too few fit. Neighbours mostly begin with the same package or class.
func keepEnd(name string, chars int) string {
	const fewest = 3
	switch runes := []rune(name); {
	case len(runes) <= chars:
		return name
	case chars >= fewest:
		return "…" + string(runes[len(runes)-chars+1:])
	}
	return ""
}
