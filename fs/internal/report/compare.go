package report

import (
	"cmp"
	"math"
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

// comparer makes a table that compares some rows with the base's.
type comparer func(rows func(view.View) keyedRows, names ...text.Column) func(*query) (text.Table, error)

func comparedByShare(rows func(view.View) keyedRows, names ...text.Column) func(*query) (text.Table, error) {
	return func(q *query) (text.Table, error) {
		base, err := q.base()
		if err != nil {
			return text.Table{}, err
		}
		// It is rounded as it is shown, so that the ties a reader sees are ties.
		delta := func(c change) float64 { return math.Round(100*(q.percent(c.Value)-base.percent(c.base.Value))) / 100 }
		table := text.Table{
			Notes: q.notesAgainst(base),
			Columns: append([]text.Column{percentage("delta_pct"), percentage("pct"), percentage("base_pct"),
				number("value"), number("base_value"), percentage("z")}, names...),
			Weighted: true,
		}
		deltas := func(c change) (first, second float64, shown bool) { return delta(c), 0, c.Samples+c.base.Samples > 0 }
		table.Rows = pair(rows(q.view), rows(base.view)).lines(names, deltas, func(c change, line *text.Row) {
			line.AddFixed(delta(c), 2)
			line.AddFixed(q.percent(c.Value), 2)
			line.AddFixed(base.percent(c.base.Value), 2)
			line.AddInt(c.Value)
			line.AddInt(c.base.Value)
			line.AddFixed(zScore(c.Samples, q.summary.Samples, c.base.Samples, base.summary.Samples), 2)
		})
		return table, nil
	}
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
