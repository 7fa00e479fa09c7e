package flame

// scriptData is what flame.js draws from. The frames are columns of equal length, each frame followed by its callees.
type scriptData struct {
	Unit         string  `json:"unit"`
	Differential bool    `json:"differential"`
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
		Unit: unit, Differential: t.differential, Omitted: []int{},
		Top: top, Margin: margin, RowHeight: rowHeight, CharWidth: charWidth,
	}
	var names, places, fills table
	for i, b := range boxes {
		l := t.labels[b.label]
		d.Name = append(d.Name, names.index(shorten(printable(l.Method), maxNameChars)))
		d.Place = append(d.Place, places.index(t.place(l)))
		d.Fill = append(d.Fill, fills.index(colours.fill(b).String()))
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
