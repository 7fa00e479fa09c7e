package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
)

// The steps here drop the inner frames of stacks. Steps before them select by the whole stack, and later ones by the rest.

func ownFrames(string, pathname.Pattern) (step, error) {
	return step{filter: view.View.Own, cuts: true, notes: func(q *query) []string {
		if q.summary.NotOwn == 0 {
			return nil
		}
		return []string{fmt.Sprintf("%s had no frame of the program's own, so own/ has dropped nothing from them", count(q.summary.NotOwn))}
	}}, nil
}

func fromPrefix(_ string, prefix pathname.Pattern) (step, error) {
	match := func(method string) bool { return strings.HasPrefix(method, string(prefix)) || prefix.Match(method) }
	return step{filter: func(v view.View) view.View { return v.From(match) }, name: string(prefix), slashes: true, cuts: true}, nil
}

// prefixAdvice is for a from/PREFIX that no method starts with.
func (q *query) prefixAdvice(prefix string) string {
	if stem := strings.TrimRight(prefix, "*"); stem != prefix && stem != "" {
		return "; a prefix takes no *: try from/" + pathname.Encode(stem)
	}
	var starts []string
	for _, m := range q.Profile.View.Methods() {
		starts = append(starts, m.Method[:min(len(m.Method), len(prefix))])
	}
	slices.Sort(starts)
	return "; no method's name starts so" + didYouMean("from", refusal.Near(prefix, slices.Compact(starts)))
}

func droppedBy(cut string) string {
	return "the step " + cut + " has dropped it from these stacks; read this file without that step"
}
