package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
	"github.com/proffs/proffs/jit/aot"
)

const jitImage = "[jit]"

// CoverageNeed says which names must be ready before a view's coverage is read.
func (p Path) CoverageNeed() collector.Need { return max(collector.Methods, p.need()) }

// Coverage is the table aot/NAME/coverage of a view: the Java methods that samples were taken in, against a cache.
func (p Path) Coverage(source Source, cache *aot.Map) (text.Table, error) {
	s, err := source.load(p, false)
	if err != nil {
		return text.Table{}, err
	}
	q := newQuery(s)
	q.showsNames = true
	weights := javaMethods(q.view)
	names := slices.Collect(maps.Keys(weights))
	var (
		rows    []row
		byState [aot.Trained + 1]view.Weight
		java    view.Weight
		mixed   []string
	)
	for i, match := range cache.Cover(names) {
		name, weight := names[i], weights[names[i]]
		rows = append(rows, row{Weight: weight, cells: []string{match.State.String(), name}, path: atMethod(jitImage, name)})
		byState[match.State], java = plus(byState[match.State], weight), plus(java, weight)
		if match.Mixed {
			mixed = append(mixed, name)
		}
	}
	table := q.rank(listOf(rows), text.Name("state"), text.Name("method"))
	states, trainingUnknown := byState[:], slices.ContainsFunc(cache.Methods, func(m aot.Method) bool { return m.Training == aot.Unknown })
	if trainingUnknown {
		states = states[:aot.Trained]
	}
	switch {
	case java.Samples > 0:
		table.Notes = append(table.Notes, q.stateShares(states, java))
	case q.summary.Samples > 0:
		table.Notes = append(table.Notes, "no sample here was taken in a Java method; the file programs shows what ran, and jit/PID/status whether a JVM's code is named")
	}
	if len(mixed) > 0 {
		slices.SortFunc(mixed, func(a, b string) int {
			return cmp.Or(cmp.Compare(weights[b].Value, weights[a].Value), cmp.Compare(a, b))
		})
		table.Notes = append(table.Notes, mixedNote(mixed))
	}
	if trainingUnknown {
		table.Notes = append(table.Notes, "a cached method may also be trained: "+strings.Join(cache.Notes, "; "))
	}
	return table, nil
}

func plus(a, b view.Weight) view.Weight {
	return view.Weight{Samples: a.Samples + b.Samples, Value: a.Value + b.Value}
}

func minus(a, b view.Weight) view.Weight {
	return view.Weight{Samples: a.Samples - b.Samples, Value: a.Value - b.Value}
}

// javaMethods returns the samples taken in each Java method. Only the source file tells a Java method from another
// runtime's. Folded samples may have lost their file, so they count as Java if others of that name do.
func javaMethods(v view.View) map[string]view.Weight {
	v = v.ImagePath(func(image string) bool { return image == jitImage })
	foreign, seenInJava := map[string]view.Weight{}, map[string]bool{}
	for _, line := range v.Lines() {
		if aot.IsJava(line.Method, line.File) {
			seenInJava[line.Method] = true
		} else {
			foreign[line.Method] = plus(foreign[line.Method], line.Weight)
		}
	}
	weights := map[string]view.Weight{}
	for _, m := range v.Methods() {
		others, seenElsewhere := foreign[m.Method]
		if m.Image == jitImage && m.Samples > 0 && (seenInJava[m.Method] || !seenElsewhere && aot.IsJava(m.Method, "")) {
			weights[m.Method] = minus(m.Weight, others)
		}
	}
	return weights
}

// stateShares gives shares of the whole view, as the column pct does.
func (q *query) stateShares(byState []view.Weight, java view.Weight) string {
	var parts []string
	share := func(name string, w view.Weight) {
		parts = append(parts, fmt.Sprintf("%s %s%% (%s)", name, text.Decimal(q.percent(w.Value)), count(w.Samples)))
	}
	for state, weight := range byState {
		share(aot.State(state).String(), weight)
	}
	share("not in a Java method", minus(q.summary.Weight, java))
	return strings.Join(parts, ", ")
}

func mixedNote(names []string) string {
	const most = 3
	list := strings.Join(names[:min(len(names), most)], ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return "samples do not tell overloads or a class's lambdas apart, and only some are trained for " + list + "; the map's methods has each"
}
