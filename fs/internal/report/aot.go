package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
	"github.com/proffs/proffs/jit/aot"
)

// MapTable is a file of aot/NAME/.
type MapTable struct {
	Name  string
	Table func(*aot.Map) text.Table
}

// MapTables lists the files that need only a map.
func MapTables() []MapTable {
	return []MapTable{{"kinds", mapKinds}, {"classes", mapClasses}, {"methods", mapMethods}, {"counters", mapCounters}}
}

// MapComparison is a file of aot/NAME/vs/OTHER/.
type MapComparison struct {
	Name  string
	Table func(this, base *aot.Map) text.Table
}

// MapComparisons lists the files that need two maps.
func MapComparisons() []MapComparison {
	return []MapComparison{{"kinds", comparedKinds}, {"methods", comparedMethods}}
}

func cells(values ...string) text.Row { return text.Row{Cells: values} }

func mapKinds(m *aot.Map) text.Table {
	table := text.Table{Columns: []text.Column{number("objects"), number("bytes"), text.Name("kind")}}
	largestFirst := func(a, b aot.Kind) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) }
	for _, kind := range slices.SortedFunc(slices.Values(m.Kinds), largestFirst) {
		table.Rows.Add(cells(text.Int(kind.Objects), text.Int(kind.Bytes), kind.Name))
	}
	return table
}

// numberAndName returns a row that ends in a number, which the map may not have, and a name.
func numberAndName(before []string, n int, name string) text.Row {
	if n == aot.Untold {
		return text.Row{Cells: append(before, view.UnknownName, name), Markers: text.Cell(len(before))}
	}
	return cells(append(before, text.Int(n), name)...)
}

func mapClasses(m *aot.Map) text.Table {
	table := text.Table{Notes: m.Notes, Columns: []text.Column{number("methods"), number("trained"), text.Name("class")}}
	mostTrainedFirst := func(a, b aot.Class) int {
		return cmp.Or(cmp.Compare(max(b.Trained, 0), max(a.Trained, 0)), cmp.Compare(b.Methods, a.Methods), cmp.Compare(a.Name, b.Name))
	}
	for _, class := range slices.SortedFunc(slices.Values(m.Classes), mostTrainedFirst) {
		table.Rows.Add(numberAndName([]string{text.Int(class.Methods)}, class.Trained, class.Name))
	}
	return table
}

func profileColumns(prefix string) []text.Column {
	return []text.Column{{Name: prefix + "counters"}, {Name: prefix + "data"}, {Name: prefix + "training"}}
}

func profileCells(p aot.Profile) []string {
	words := [...]string{aot.No: "no", aot.Yes: "yes", aot.Unknown: view.UnknownName}
	return []string{words[p.Counters], words[p.Data], words[p.Training]}
}

func mapMethods(m *aot.Map) text.Table {
	table := text.Table{Notes: m.Notes, Columns: append(profileColumns(""), number("top_tier"), text.Name("method"))}
	byName := func(a, b aot.Method) int { return aot.ByName(a.Signature, b.Signature) }
	for _, method := range slices.SortedStableFunc(slices.Values(m.Methods), byName) {
		table.Rows.Add(numberAndName(profileCells(method.Profile), int(method.TopTier), method.Signature))
	}
	return table
}

func mapCounters(m *aot.Map) text.Table {
	table := text.Table{Columns: []text.Column{number("bytes"), text.Name("reach"), text.Name("method")}}
	words := [...]string{aot.ReachUnknown: view.UnknownName, aot.FromTraining: "training", aot.FromMethod: "method"}
	var objects, bytes [len(words)]uint64
	byReach := func(a, b aot.Counters) int {
		return cmp.Or(cmp.Compare(a.Reach, b.Reach), aot.ByName(a.Method, b.Method))
	}
	for _, counters := range slices.SortedStableFunc(slices.Values(m.Counters), byReach) {
		objects[counters.Reach]++
		bytes[counters.Reach] += uint64(counters.Bytes)
		table.Rows.Add(cells(text.Int(counters.Bytes), words[counters.Reach], cmp.Or(counters.Method, view.UnknownName)))
	}
	total := func(reach aot.Reach) string { return fmt.Sprintf("%d (%d bytes)", objects[reach], bytes[reach]) }
	note := fmt.Sprintf("%d MethodCounters: %s reachable from training data, %s only from their Method",
		len(m.Counters), total(aot.FromTraining), total(aot.FromMethod))
	if unknown := objects[aot.ReachUnknown]; unknown > 0 && unknown == uint64(len(m.Counters)) {
		note = fmt.Sprintf("%d MethodCounters (%d bytes), of unknown reach", unknown, bytes[aot.ReachUnknown])
	} else if unknown > 0 {
		note += ", " + total(aot.ReachUnknown) + " unknown"
	}
	table.Notes = append([]string{note}, m.Notes...)
	return table
}

// comparedKinds puts first the kinds whose size differs most.
func comparedKinds(this, base *aot.Map) text.Table {
	byName := map[string][2]aot.Kind{}
	for side, m := range []*aot.Map{this, base} {
		for _, kind := range m.Kinds {
			both := byName[kind.Name]
			both[side] = kind
			byName[kind.Name] = both
		}
	}
	change := func(name string) uint64 {
		a, b := byName[name][0].Bytes, byName[name][1].Bytes
		return max(a, b) - min(a, b)
	}
	table := text.Table{Columns: []text.Column{number("objects"), number("base_objects"), number("bytes"), number("base_bytes"), text.Name("kind")}}
	mostChangedFirst := func(a, b string) int { return cmp.Or(cmp.Compare(change(b), change(a)), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(byName), mostChangedFirst) {
		a, b := byName[name][0], byName[name][1]
		table.Rows.Add(cells(text.Int(a.Objects), text.Int(b.Objects), text.Int(a.Bytes), text.Int(b.Bytes), name))
	}
	return table
}

func comparedMethods(this, base *aot.Map) text.Table {
	c := aot.Compare(this, base)
	table := text.Table{Columns: slices.Concat(profileColumns(""), profileColumns("base_"), []text.Column{text.Name("method")})}
	slices.SortFunc(c.Differences, func(a, b aot.Difference) int { return aot.ByName(a.Signature, b.Signature) })
	for _, d := range c.Differences {
		table.Rows.Add(cells(slices.Concat(profileCells(d.This), profileCells(d.Base), []string{d.Signature})...))
	}
	table.Notes = []string{fmt.Sprintf("methods whose counters, data or training are known to differ: %d", len(c.Differences))}
	if c.OnlyThis+c.OnlyBase > 0 {
		table.Notes = append(table.Notes, fmt.Sprintf("methods only in this map: %d; only in the base: %d; a map that lacks a method says no to all three",
			c.OnlyThis, c.OnlyBase))
	}
	table.Notes = append(table.Notes, this.Notes...)
	for _, note := range base.Notes {
		if !slices.Contains(this.Notes, note) {
			table.Notes = append(table.Notes, "the base: "+note)
		}
	}
	return table
}
