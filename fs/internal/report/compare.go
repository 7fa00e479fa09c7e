package report

import (
	"cmp"
	"math"
	"path"
	"slices"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

func (q *query) notesAgainst(base *query) []string {
	notes := q.notes()
	for _, note := range base.notes() {
		if q.whole.Base() == "" && slices.Contains(q.Profile.Notes, note) { // it is of the counter, which is the same
			continue
		}
		notes = append(notes, cmp.Or(q.whole.Base(), "the base")+": "+note)
	}
	if base.summary.Samples == 0 && base.path.process() != nil && q.whole.Base() != "" {
		notes = append(notes, "PIDs differ between runs; process/NAME matches by name")
	}
	return notes
}

// keyedRow is a row with a key that stays the same across runs and rebuilds, where PIDs and directories differ.
type keyedRow struct {
	key string
	row
	total uint64 // its value with that of its callees
}

func byLastCell(rows func(view.View) []row) func(view.View) []keyedRow {
	return func(v view.View) []keyedRow {
		var keyed []keyedRow
		for _, r := range rows(v) {
			r.cells = r.cells[len(r.cells)-1:]
			keyed = append(keyed, keyedRow{r.cells[0], r, r.Value})
		}
		return keyed
	}
}

func methodKeys(v view.View) []keyedRow {
	found := v.Methods()
	keyed := make([]keyedRow, 0, len(found))
	for _, m := range found {
		m.Image = path.Base(m.Image)
		keyed = append(keyed, keyedRow{m.Image + "/" + m.Method, methodRow(m), m.Total.Value})
	}
	return keyed
}

// imageKeys shows an image's full path, unless several share its base name and so its row.
func imageKeys(v view.View) []keyedRow {
	images := v.Images()
	sharing := map[string]int{}
	for _, image := range images {
		sharing[path.Base(image.Path)]++
	}
	var keyed []keyedRow
	for _, image := range images {
		name, shown := path.Base(image.Path), image.Path
		if sharing[name] > 1 {
			shown = name
		}
		keyed = append(keyed, keyedRow{name, row{Weight: image.Weight, cells: []string{shown}, path: atName("image", name)}, image.Value})
	}
	return keyed
}

// change is a row now and in the base.
type change struct {
	row
	base             view.Weight
	total, baseTotal uint64
	delta            float64
}

// comparer makes a table that compares some rows with the base's.
type comparer func(rows func(view.View) []keyedRow, names ...text.Column) func(*query) (text.Table, error)

func comparedByShare(rows func(view.View) []keyedRow, names ...text.Column) func(*query) (text.Table, error) {
	return func(q *query) (text.Table, error) {
		base, err := q.base()
		if err != nil {
			return text.Table{}, err
		}
		changes := slices.DeleteFunc(pair(rows(q.view), rows(base.view)), func(c *change) bool { return c.Samples+c.base.Samples == 0 })
		for _, c := range changes { // in hundredths of a point, rounded as it is shown, so that the ties a reader sees are ties
			c.delta = math.Round(100 * (q.percent(c.Value) - base.percent(c.base.Value)))
		}
		slices.SortFunc(changes, func(a, b *change) int {
			if order := largerChangeFirst(a.delta, b.delta); order != 0 {
				return order
			}
			return byNames(names, a.row, b.row)
		})
		table := text.Table{
			Notes: q.notesAgainst(base),
			Columns: append([]text.Column{percentage("delta_pct"), percentage("pct"), percentage("base_pct"),
				number("value"), number("base_value"), percentage("z")}, names...),
			Weighted: true, Rows: make([]text.Row, 0, len(changes)),
		}
		for _, c := range changes {
			table.Rows = append(table.Rows, c.line(
				text.Decimal(c.delta/100), text.Decimal(q.percent(c.Value)), text.Decimal(base.percent(c.base.Value)),
				text.Int(c.Value), text.Int(c.base.Value),
				text.Decimal(zScore(c.Samples, q.summary.Samples, c.base.Samples, base.summary.Samples))))
		}
		return table, nil
	}
}

// pair merges the rows of both sides by key.
func pair(now, before []keyedRow) []*change {
	least := max(len(now), len(before))
	changes, byKey := make([]*change, 0, least), make(map[string]*change, least)
	find := func(r keyedRow) *change {
		if byKey[r.key] == nil {
			byKey[r.key] = &change{row: row{cells: r.cells, path: r.path}}
			changes = append(changes, byKey[r.key])
		}
		return byKey[r.key]
	}
	for _, r := range now {
		c := find(r)
		c.Weight, c.total = plus(c.Weight, r.Weight), c.total+r.total
	}
	for _, r := range before {
		c := find(r)
		c.base, c.baseTotal = plus(c.base, r.Weight), c.baseTotal+r.total
	}
	return changes
}

// zScore is the pooled two-proportion score of x1 in n1 against x2 in n2, and 0 where that is undefined.
func zScore(x1, n1, x2, n2 uint64) float64 {
	if n1 == 0 || n2 == 0 {
		return 0
	}
	pooled := (float64(x1) + float64(x2)) / (float64(n1) + float64(n2))
	variance := pooled * (1 - pooled) * (1/float64(n1) + 1/float64(n2))
	if variance <= 0 {
		return 0
	}
	return (float64(x1)/float64(n1) - float64(x2)/float64(n2)) / math.Sqrt(variance)
}
