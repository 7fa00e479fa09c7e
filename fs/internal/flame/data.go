package flame

import "github.com/proffs/proffs/fs/internal/svgtext"

// maxNameChars is more than a tooltip can usefully show. Expanded C++ templates run to megabytes.
const maxNameChars = 1000

// scriptData is what flame.js draws from. The frames are columns of equal length, each frame followed by its callees.
type scriptData struct {
	Unit         string  `json:"unit"`
	Differential bool    `json:"differential"`
	Scale        scale   `json:"scale"`
	Top          int     `json:"top"`
	Margin       int     `json:"margin"`
	RowHeight    int     `json:"rowHeight"`
	CharWidth    float64 `json:"charWidth"`

	Names  []string `json:"names"`
	Places []string `json:"places"`
	Fills  []string `json:"fills"`

	Name    []int    `json:"name"` // indexes in the tables above
	Place   []int    `json:"place"`
	Fill    []int    `json:"fill"`
	Depth   []int32  `json:"depth"`
	Samples []uint64 `json:"samples"`
	Value   []uint64 `json:"value"`
	Base    []uint64 `json:"base,omitempty"`
	Omitted []int    `json:"omitted"` // the frames that stand for ones left out
}

func newScriptData(t *tree, boxes []box, colours palette, unit string, top int) scriptData {
	d := scriptData{
		Unit: unit, Differential: t.differential, Scale: t.scale, Omitted: []int{},
		Top: top, Margin: margin, RowHeight: rowHeight, CharWidth: svgtext.CharWidth,
	}
	for _, column := range []*[]int{&d.Name, &d.Place, &d.Fill} {
		*column = make([]int, 0, len(boxes))
	}
	d.Depth, d.Samples, d.Value = make([]int32, 0, len(boxes)), make([]uint64, 0, len(boxes)), make([]uint64, 0, len(boxes))
	var names, places, fills table
	type texts struct{ name, place int }
	textsOf, fillOf := make(map[int32]texts), make(map[rgb]int)
	for i, b := range boxes {
		l := t.labels[b.label]
		at, known := textsOf[b.label]
		if !known {
			at = texts{names.index(svgtext.Shorten(svgtext.Printable(l.Method), maxNameChars)), places.index(t.place(l))}
			textsOf[b.label] = at
		}
		d.Name, d.Place = append(d.Name, at.name), append(d.Place, at.place)
		fill := colours.fill(b)
		if _, known := fillOf[fill]; !known {
			fillOf[fill] = fills.index(fill.String())
		}
		d.Fill = append(d.Fill, fillOf[fill])
		d.Depth = append(d.Depth, b.depth)
		d.Samples = append(d.Samples, b.samples)
		d.Value = append(d.Value, b.value)
		if t.differential {
			d.Base = append(d.Base, b.base)
		}
		if l.role == omitted {
			d.Omitted = append(d.Omitted, i)
		}
	}
	d.Names, d.Places, d.Fills = names.texts, places.texts, fills.texts
	return d
}

// table holds each text once.
type table struct {
	texts   []string
	indexes map[string]int
}

func (t *table) index(text string) int {
	i, known := t.indexes[text]
	if !known {
		if t.indexes == nil {
			t.indexes = map[string]int{}
		}
		i = len(t.texts)
		t.indexes[text] = i
		t.texts = append(t.texts, text)
	}
	return i
}
