package flame

import (
	"fmt"

	"github.com/proffs/proffs/collector/view"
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
		name := printable(l.Method)
		tooltip := shorten(name, maxTooltipChars) + "\n"
		if place := t.place(l); place != "" {
			tooltip += shorten(place, maxTooltipChars) + "\n"
		}
		shapes = append(shapes, shape{
			X: x, Width: width, Y: int(b.depth) * rowHeight, Fill: colours.fill(b).String(),
			Text: keepEnd(name, charsIn(width-padding)), Tooltip: tooltip + t.figures(b.weight, unit),
		})
	}
	return shapes
}

// place says where a frame's code is, if that is one place.
func (t *tree) place(l label) string {
	if l.role != code || t.differential || l.Tier == view.NoTier {
		return ""
	}
	return l.Tier.String() + ", " + shorten(printable(l.Image), maxNameChars)
}

// figures is the numbers in a tooltip. flame.js formats them in the same way.
func (t *tree) figures(w weight, unit string) string {
	now, base := t.shares(w)
	if t.differential {
		return fmt.Sprintf("%+.2f points: %.2f%% now, %.2f%% in the base", 100*(now-base), 100*now, 100*base)
	}
	return fmt.Sprintf("%.2f%%, %d samples, %d %s", 100*now, w.samples, w.value, unit)
}
