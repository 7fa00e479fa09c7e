package report

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proffs/proffs/fs/internal/flame"
	"github.com/proffs/proffs/fs/internal/pprof"
	"github.com/proffs/proffs/fs/internal/text"
)

// stacks is the folded format of flame graph tools. Stacks that differ only in an image or a tier share a line.
func stacks(q *query) ([]byte, error) {
	escaped := map[string]string{}
	counts := map[string]uint64{}
	var line []byte
	size := 0
	for stack := range q.view.Stacks() {
		line = line[:0]
		for i, frame := range stack.Frames {
			name, ok := escaped[frame.Method]
			if !ok {
				name = text.Frame(frame.Method)
				escaped[frame.Method] = name
			}
			if i > 0 {
				line = append(line, ';')
			}
			line = append(line, name...)
		}
		counts[string(line)] += stack.Samples
		size += len(line) + len(" 999\n")
	}
	b := make([]byte, 0, size)
	for _, stack := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b))
	}) {
		b = fmt.Appendf(b, "%s %d\n", stack, counts[stack])
	}
	return b, nil
}

func (q *query) title() string {
	title := fmt.Sprintf("%s (%s)", q.Profile.Name, q.Profile.Event)
	if !q.path.Top() {
		title += " " + q.path.String()
	}
	return title
}

func flameGraph(q *query) ([]byte, error) {
	return draw(flame.Graph{Title: q.title(), Unit: q.Profile.Unit, Notes: q.notes(), Stacks: q.view.Stacks()})
}

func differentialFlameGraph(q *query) ([]byte, error) {
	base, err := q.base()
	if err != nil {
		return nil, err
	}
	return draw(flame.Graph{Title: q.title(), Unit: q.Profile.Unit, Notes: q.notesAgainst(base), Stacks: q.view.Stacks(), Base: base.view.Stacks()})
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
