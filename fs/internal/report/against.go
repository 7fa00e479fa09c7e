package report

import (
	"fmt"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/series"
	"github.com/proffs/proffs/fs/internal/text"
)

// rateSides is a view and its base, compared by rates.
type rateSides struct {
	view, base           *query
	seconds, baseSeconds float64
	unit                 rateUnit
}

func (q *query) rateSides() (rateSides, error) {
	base, err := q.base()
	if err != nil {
		return rateSides{}, err
	}
	if q.isGauge() { // a steady leak has the same rate on both sides, however much more one holds
		return rateSides{q, base, min(1, float64(len(q.runs()))), min(1, float64(len(base.runs()))), bytesHeld}, nil
	}
	return rateSides{q, base, q.sampledRuns().Seconds(), base.sampledRuns().Seconds(), q.rateUnit()}, nil
}

func (s rateSides) notes() []string {
	describe := func(side string, q *query) string {
		runs := q.sampledRuns()
		if len(runs) == 0 {
			return "nothing is known of the time of " + side + ", so its rates show as 0, and there is no z"
		}
		return fmt.Sprintf("%s has %s in %s", side, ranFor(runs), q.clockRange(runs.Span()))
	}
	notes := append(s.view.notesAgainst(s.base), describe("the view", s.view)+"; "+describe("the base", s.base))
	if s.view.isGauge() {
		notes = append(notes, "the rates and their changes are bytes held")
	}
	return notes
}

func ranFor(runs series.Runs) string {
	ran := time.Duration(runs.Seconds() * float64(time.Second))
	if ran >= time.Second {
		ran = ran.Round(time.Second)
	}
	return str2duration.String(ran.Round(time.Millisecond))
}

// scorer returns the z of a row's samples. It allows for sides that were sampled at different rates: one whose samples
// weigh half has twice as many for the same work. A wait weighs what it lasted, whatever the rate.
func (s rateSides) scorer() func(samples, baseSamples uint64) float64 {
	exposure := s.seconds
	if now, base := s.view.samplePeriod(), s.base.samplePeriod(); now > 0 && base > 0 && s.view.Profile.Event != waitEvent {
		exposure *= base / now
	}
	return func(samples, baseSamples uint64) float64 {
		return series.Z(series.Count{Samples: float64(samples), Exposure: exposure}, series.Count{Samples: float64(baseSamples), Exposure: s.baseSeconds})
	}
}

// samplePeriod returns the mean value of the view's samples, or else of the counter's, or 0.
func (q *query) samplePeriod() float64 {
	if q.inBytes() { // one large block would decide the mean
		return float64(q.Profile.Period)
	}
	weight := q.summary.Weight
	if weight.Samples == 0 {
		weight = q.Profile.View.Summary().Weight
	}
	return float64(weight.Value) / float64(max(weight.Samples, 1))
}

func comparedByRate(rows func(view.View) keyedRows, names ...text.Column) func(*query) (text.Table, error) {
	return func(q *query) (text.Table, error) {
		sides, err := q.rateSides()
		if err != nil {
			return text.Table{}, err
		}
		delta := func(now, base uint64) float64 {
			return perSecond(now, sides.seconds) - perSecond(base, sides.baseSeconds)
		}
		deltas := func(c change) (first, second float64, shown bool) {
			return delta(c.Value, c.base.Value), delta(c.total, c.baseTotal), true
		}
		table := text.Table{
			Notes:    sides.notes(),
			Columns:  append([]text.Column{number("delta"), number("rate"), number("base_rate"), number("total_delta"), percentage("z")}, names...),
			Weighted: true,
		}
		unit, z := sides.unit, sides.scorer()
		table.Rows = pair(rows(q.view), rows(sides.base.view)).lines(names, deltas, func(c change, line *text.Row) {
			unit.add(line, delta(c.Value, c.base.Value))
			unit.add(line, perSecond(c.Value, sides.seconds))
			unit.add(line, perSecond(c.base.Value, sides.baseSeconds))
			unit.add(line, delta(c.total, c.baseTotal))
			line.AddFixed(z(c.Samples, c.base.Samples), 2)
		})
		return table, nil
	}
}
