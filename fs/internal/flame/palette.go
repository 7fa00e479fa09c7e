package flame

import (
	"fmt"
	"hash/crc32"
	"math"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

type rgb [3]float64

func (c rgb) String() string { return fmt.Sprintf("#%02x%02x%02x", int(c[0]), int(c[1]), int(c[2])) }

// paler mixes in white, from none at 0 to nothing else at 1.
func (c rgb) paler(part float64) rgb {
	for i := range c {
		c[i] += (255 - c[i]) * part
	}
	return c
}

var (
	tierColours = [...]rgb{
		view.Kernel:      {240, 140, 70},
		view.Native:      {240, 200, 85},
		view.Interpreted: {180, 160, 235},
		view.Baseline:    {120, 180, 240},
		view.Optimized:   {115, 200, 115},
		view.JIT:         {85, 205, 200},
	}
	moreColour, lessColour = rgb{240, 85, 75}, rgb{85, 140, 240}
	sameColour, greyColour = rgb{238, 238, 238}, rgb{208, 208, 208}
)

const (
	shades = 8
	// minFullChange keeps two profiles that differ only by noise pale: no smaller change gets the full colour.
	minFullChange = 0.05
)

// palette colours frames by tier or, in a differential graph, by change of share or rate.
type palette struct {
	*tree
	fullChange float64
}

func newPalette(t *tree, boxes []box) palette {
	allNow, allBase := t.scale.measure(t.total)
	p := palette{t, minFullChange * max(allNow, allBase)}
	for _, b := range boxes {
		now, base := t.scale.measure(b.weight)
		p.fullChange = max(p.fullChange, math.Abs(now-base))
	}
	return p
}

func (p palette) fill(b box) rgb {
	l := p.labels[b.label]
	if l.role != code || l.Tier == view.NoTier {
		return greyColour
	}
	if !p.differential {
		// A shade that goes with the name tells neighbours apart.
		return tierColours[l.Tier].paler(float64(crc32.ChecksumIEEE([]byte(l.Method))%shades) / shades * 0.4)
	}
	now, base := p.scale.measure(b.weight)
	strength := math.Round(math.Abs(now-base)/p.fullChange*shades) / shades
	switch {
	case strength == 0:
		return sameColour
	case now > base:
		return moreColour.paler(0.85 * (1 - strength))
	}
	return lessColour.paler(0.85 * (1 - strength))
}

type legendEntry struct {
	X          int
	Fill, Text string
}

func (p palette) legend(boxes []box) []legendEntry {
	const swatchAndGaps = 36
	var entries []legendEntry
	x := margin
	add := func(fill, text string) {
		entries = append(entries, legendEntry{x, fill, text})
		x += swatchAndGaps + int(float64(len(text))*svgtext.CharWidth)
	}
	if p.differential {
		full := fmt.Sprintf("%.*f%s", p.scale.Decimals-1, p.scale.Factor*p.fullChange, p.scale.Change)
		add(moreColour.String(), "more than in the base (+"+full+")")
		add(sameColour.String(), "the same")
		add(lessColour.String(), "less (-"+full+")")
		add("none", "width: the mean of both "+p.scale.noun)
		return entries
	}
	var present [len(tierColours)]bool
	for _, b := range boxes {
		if l := p.labels[b.label]; l.role == code && l.Tier != view.NoTier {
			present[l.Tier] = true
		}
	}
	for tier, colour := range tierColours {
		if present[tier] {
			add(colour.String(), view.Tier(tier).String())
		}
	}
	return entries
}
