package report

import (
	"bytes"
	"fmt"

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

func flameGraph(q *query) ([]byte, error) {
	return draw(flame.Graph{Title: q.title(), Unit: q.Profile.Unit, Notes: q.notes(), Calls: q.view.CallTree(nil)})
}

func flameGraphByShare(q *query) ([]byte, error) {
	base, err := q.base()
	if err != nil {
		return nil, err
	}
	return draw(flame.Graph{Title: q.title(), Unit: q.Profile.Unit, Notes: q.notesAgainst(base), Calls: q.view.CallTree(flame.ByName, base.view)})
}

func draw(graph flame.Graph) ([]byte, error) {
	var b bytes.Buffer
	err := flame.Write(&b, graph)
	return b.Bytes(), err
}

func pprofProfile(q *query) ([]byte, error) {
	var b bytes.Buffer
	err := pprof.Write(&b, pprof.Profile{
		Event: q.Profile.Event, Unit: q.Profile.Unit,
		Start: q.summary.Since, End: q.summary.End,
		Notes: q.notes(), Traces: q.view.Traces(),
	})
	return b.Bytes(), err
}
