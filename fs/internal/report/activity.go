package report

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/chart"
	"github.com/proffs/proffs/fs/internal/series"
	"github.com/proffs/proffs/fs/internal/text"
)

// noName fills a cell that has nothing to name.
const noName = "-"

func activity(q *query) (text.Table, error) {
	const usualRows, mostRows = 60, 100_000
	runs, unit := q.timedRuns(), q.rateUnit()
	grid, notes := q.grid(runs, usualRows, mostRows)
	steps := grid.Steps(runs)
	tops := make([]view.StepRow, len(steps))
	rest := q.summary.Weight
	for _, r := range q.view.ProgramSteps(series.Starts(steps)) {
		steps[r.Step].Weight, rest = plus(steps[r.Step].Weight, r.Weight), minus(rest, r.Weight)
		if top := tops[r.Step]; top.Name == "" || cmp.Or(cmp.Compare(r.Value, top.Value), cmp.Compare(top.Name, r.Name)) > 0 {
			tops[r.Step] = r
		}
	}
	table := q.newTable(number("rate"), text.Name("time"), text.Name("top"))
	table.Notes = slices.Concat(table.Notes, notes, q.gapNotes(runs))
	add := func(r row, seconds float64) {
		pct := text.Decimal(q.percent(r.Value))
		r.Weight = q.during(r.Weight, seconds)
		table.Rows.Add(r.line(text.Int(r.Samples), pct))
	}
	if rest.Samples > 0 {
		seconds := q.runs().Within(view.Period{To: q.summary.HistoryFrom}).Seconds()
		add(row{Weight: rest, cells: []string{unit.format(perSecond(rest.Value, seconds)), view.OtherName, noName}}, seconds)
		table.Notes = append(table.Notes, "the row [other] has the samples with no time, at their mean rate before "+q.clock(q.summary.HistoryFrom))
	}
	for i, s := range steps {
		if s.Weight == (view.Weight{}) {
			tops[i].Name = noName
		}
		add(row{Weight: s.Weight, cells: []string{unit.format(s.Rate()), q.clock(time.Unix(s.From, 0)), tops[i].Name}, path: q.atSeconds(s.From, s.To)}, s.Seconds)
	}
	return table, nil
}

// ofManyPrograms reports whether the view may have more than one program.
func ofManyPrograms(p Path) bool {
	return !slices.ContainsFunc(p.steps, func(s step) bool { return s.kind == "process" })
}

func activityChart(q *query) ([]byte, error) {
	const usualColumns, mostColumns = 240, 1200
	by, rows := "program", view.View.ProgramSteps
	if len(q.view.Programs()) == 1 {
		by, rows = "method", view.View.MethodSteps
		if q.brief {
			s, err := q.stretch(q.window, false)
			if err != nil {
				return nil, err
			}
			q.selection, q.summary = s, s.view.Summary()
		}
	}
	q.showsNames = by == "method"
	runs, unit := q.timedRuns(), q.rateUnit()
	grid, notes := q.grid(runs, usualColumns, mostColumns)
	steps := grid.Steps(runs)
	var b bytes.Buffer
	err := chart.Write(&b, chart.Chart{
		Title: q.title(), Caption: unit.name + " by " + by + ", in steps of " + length(grid.Length),
		Notes: slices.Concat(q.notes(), notes, q.gapNotes(runs)),
		Zone:  q.Now.Location(), Unit: unit.value, Runs: runs, Steps: steps, Rows: rows(q.view, series.Starts(steps)),
	})
	return b.Bytes(), err
}
