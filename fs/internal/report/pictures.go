package report

import (
	"fmt"
	"strings"

	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/flame"
	"github.com/proffs/proffs/fs/internal/pprof"
)

func (q *query) title() string {
	title := fmt.Sprintf("%s (%s)", q.Profile.Name, q.Profile.Event)
	if !q.whole.Top() {
		title += " " + q.whole.String()
	}
	return title
}

func (q *query) flameSide() flame.Side {
	side, runs := flame.Side{View: q.view}, q.sampledRuns()
	if len(runs) > 0 {
		span := runs.Span()
		side.Time = fmt.Sprintf("taken over %s: %s %s", ranFor(runs), q.clockRange(span), span.To.In(q.Now.Location()).Format("MST"))
	}
	return side
}

func (q *query) flameGraph(notes []string, base *query) flame.Graph {
	g := flame.Graph{Title: q.title(), Unit: q.Profile.Unit, Notes: notes, Side: q.flameSide()}
	if base != nil {
		g.Base = new(base.flameSide())
	}
	return g
}

func flameGraph(q *query) ([]byte, error) { return flame.Draw(q.flameGraph(q.notes(), nil)) }

func flameGraphByShare(q *query) ([]byte, error) {
	base, err := q.base()
	if err != nil {
		return nil, err
	}
	return flame.Draw(q.flameGraph(q.notesAgainst(base), base))
}

func flameGraphByRate(q *query) ([]byte, error) {
	sides, err := q.rateSides()
	if err != nil {
		return nil, err
	}
	g, unit := q.flameGraph(q.notesAgainst(sides.base), sides.base), sides.unit
	if sides.seconds == 0 || sides.baseSeconds == 0 { // otherwise the header has the times
		g.Notes = sides.notes()
	}
	if rest, ok := strings.CutPrefix(unit.name, "bytes"); ok { // a table has exact figures, but a tooltip is read at a glance
		unit = rateUnit{"MiB" + rest, unit.value * (1 << 20), 2}
	}
	g.Rates = &flame.Rates{Unit: unit.name, Decimals: unit.decimals, Now: sides.seconds * unit.value, Base: sides.baseSeconds * unit.value}
	return flame.Draw(g)
}

func pprofProfile(q *query) (content.Content, error) {
	b := new(content.Blocks)
	err := pprof.Write(b, pprof.Profile{
		Event: q.Profile.Event, Unit: q.Profile.Unit,
		Start: q.summary.Since, End: q.summary.End,
		Notes: q.notes(), Traces: q.view.NumberedTraces,
	})
	return b, err
}
