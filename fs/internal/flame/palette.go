package flame

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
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
	tierColours = [view.NoTier + 1]rgb{
		view.Kernel:      {240, 140, 70},
		view.Native:      {240, 200, 85},
		view.Interpreted: {180, 160, 235},
		view.Baseline:    {120, 180, 240},
		view.Optimized:   {115, 200, 115},
		view.JIT:         {85, 205, 200},
		view.NoTier:      {200, 200, 200},
	}
	moreColour, lessColour, sameColour = rgb{240, 85, 75}, rgb{85, 140, 240}, rgb{238, 238, 238}
	markColour, rootColour, restColour = rgb{176, 182, 192}, rgb{222, 216, 204}, rgb{226, 226, 226}
)

const (
	shades = 8
	// minFullChange keeps two profiles that differ only by noise pale: no smaller change gets the full colour.
	minFullChange = 0.05
)

// palette colours frames by tier or, in a differential graph, by change of share or rate.
type palette struct {
	Tiers      [len(tierColours)][shades]string `json:"tiers"`
	Changes    [2*shades + 1]string             `json:"changes"` // from less to more
	FullChange float64                          `json:"fullChange"`
	Mark       string                           `json:"mark"`
	Root       string                           `json:"root"`
	Rest       string                           `json:"rest"`
}

func newPalette(t *tree) *palette {
	allNow, allBase := t.scale.measure(t.total(0))
	p := &palette{FullChange: minFullChange * max(allNow, allBase), Mark: markColour.String(), Root: rootColour.String(), Rest: restColour.String()}
	for i := 0; t.scale.Differential && i < len(t.nodes); i++ {
		now, base := t.scale.measure(t.total(int32(i)))
		p.FullChange = max(p.FullChange, math.Abs(now-base))
	}
	p.Changes[shades] = sameColour.String()
	for shade := range shades {
		for tier, colour := range tierColours {
			p.Tiers[tier][shade] = colour.paler(0.4 * float64(shade) / shades).String()
		}
		pale := 0.85 * float64(shade) / shades
		p.Changes[shade], p.Changes[2*shades-shade] = lessColour.paler(pale).String(), moreColour.paler(pale).String()
	}
	return p
}

// shade goes with the name, and tells neighbours apart.
func (n *name) shade() int { return int(crc32.ChecksumIEEE([]byte(n.full)) % shades) }

// change returns the colour of a difference.
func (p *palette) change(now, base float64) string {
	return p.Changes[shades+int(math.Floor(min(max((now-base)/p.FullChange, -1), 1)*shades+0.5))]
}

type legendEntry struct {
	X, Y       int
	Fill, Text string // with no Fill, it has no swatch
	Hatched    bool
}

func (p *palette) legend(t *tree) []legendEntry {
	var entries []legendEntry
	add := func(fill, text string) { entries = append(entries, legendEntry{Fill: fill, Text: text}) }
	var hasTier [len(tierColours)]bool
	hasMark := map[string]bool{}
	for i, n := range t.nodes[1:] {
		if l := t.labels[n.label]; t.names[l.name].mark == "" {
			hasTier[l.tier] = true
		} else if t.total(int32(i+1)) != (weight{}) {
			hasMark[t.names[l.name].mark] = true
		}
	}
	markFill := p.Mark
	if s := t.scale; s.Differential {
		full := fmt.Sprintf("%.*f%s", max(s.Decimals-1, 0), s.Factor*p.FullChange, s.Change)
		add(moreColour.String(), "more than in the base (+"+full+")")
		add(sameColour.String(), "the same")
		add(lessColour.String(), "less (-"+full+")")
		add("", "width: the mean of both "+s.noun)
		markFill = "#c8c8c8"
	} else {
		for tier := range view.NoTier {
			if hasTier[tier] {
				add(p.Tiers[tier][0], tier.String())
			}
		}
	}
	if len(hasMark) > 0 {
		entries = append(entries, legendEntry{Fill: markFill, Text: strings.Join(slices.Sorted(maps.Keys(hasMark)), " "), Hatched: true})
	}
	if !t.scale.Differential {
		add(p.Rest, "more, not drawn")
	}
	add("", foldSigns[libraryFold]+"folded calls")
	add("", foldSigns[recursionFold]+"folded recursion")
	return entries
}
