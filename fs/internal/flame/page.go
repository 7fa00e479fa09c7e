package flame

import (
	"bytes"
	"embed"
	"slices"
	"text/template"
	"unicode/utf8"

	"github.com/proffs/proffs/fs/internal/svgtext"
)

// The page's geometry, in pixels. The script takes the window's width instead.
const (
	pageWidth  = 1200
	margin     = 10
	graphWidth = pageWidth - 2*margin
	rowHeight  = 18
	titleSize  = 16
)

var (
	//go:embed flame.svg.tmpl *.js
	sources      embed.FS
	pageTemplate = template.Must(template.ParseFS(sources, "flame.svg.tmpl", "*.js"))
)

// page fills the template. Its texts are printable, and the template escapes them for XML.
type page struct {
	Title          string
	Summary, Notes []string
	Legend         []legendEntry
	Shapes         []shape
	Data           scriptData

	// The header again, broken into lines for viewers without script.
	Lines              []textLine
	Width, Height, Top int
}

type textLine struct {
	Y           int
	Class, Text string
}

func newPage(g Graph, p *profile) *page {
	describe := func(count, value uint64, time string) string {
		text := samples(count) + ", " + p.scale.amount(value) + " in all"
		if time != "" {
			text += ", " + svgtext.Printable(time)
		}
		return text
	}
	page := &page{Width: pageWidth, Title: svgtext.Printable(g.Title), Summary: []string{describe(p.total.samples, p.total.value, g.Time)}}
	if g.Base != nil {
		page.Summary = []string{"now:  " + page.Summary[0], "base: " + describe(p.baseSamples, p.total.base, g.Base.Time)}
	}
	for _, note := range g.Notes {
		page.Notes = append(page.Notes, svgtext.Printable(note))
	}
	switch {
	case p.total.value == 0 && len(g.Notes) == 0:
		page.Notes = append(page.Notes, "There are no samples in this view.")
	case g.Base != nil && p.total.base == 0:
		page.Notes = append(page.Notes, "The base has no samples in this view.")
	}
	return page
}

func (p *page) add(t *tree) (err error) {
	if note := t.leftOutNote(); note != "" {
		p.Notes = slices.Insert(p.Notes, 0, note)
	}
	colours := newPalette(t)
	p.Legend, p.Shapes = colours.legend(t), t.shapes(colours)
	p.Data, err = newScriptData(t, colours)
	return err
}

func (p *page) render() ([]byte, error) {
	p.layOutHeader()
	p.Height = p.Top + margin
	if len(p.Shapes) > 0 {
		p.Height += p.Shapes[len(p.Shapes)-1].Y + rowHeight
	}
	var out bytes.Buffer
	out.Grow(len(p.Data.Config) + len(p.Data.Names) + len(p.Data.Numbers) + 200*len(p.Shapes) + 40_000)
	err := pageTemplate.Execute(&out, p)
	return out.Bytes(), err
}

func (p *page) layOutHeader() {
	const textSize, lineHeight, swatchWidth, gap = 12, 17, 17, 16
	y := margin / 2
	write := func(class string, size int, texts ...string) {
		for _, text := range texts {
			for _, line := range svgtext.Wrap(text, svgtext.CharsIn(graphWidth)*textSize/size) {
				y += lineHeight * size / textSize
				p.Lines = append(p.Lines, textLine{y, class, line})
			}
		}
	}
	write("title", titleSize, p.Title)
	write("summary", textSize, p.Summary...)
	for _, note := range p.Notes {
		if len(p.Shapes) > 0 { // the graph comes first; with the script, a click shows the rest
			note = svgtext.Shorten(note, svgtext.CharsIn(graphWidth))
		}
		write("note", textSize, note)
	}
	x := pageWidth
	for i := range p.Legend {
		entry := &p.Legend[i]
		width := bit(entry.Fill != "")*swatchWidth + int(float64(utf8.RuneCountInString(entry.Text))*svgtext.CharWidth)
		if x+width > pageWidth-margin {
			x, y = margin, y+lineHeight+4
		}
		entry.X, entry.Y, x = x, y, x+width+gap
	}
	p.Top = y + margin
}
