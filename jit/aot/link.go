package aot

import (
	"fmt"
	"slices"
	"strings"
)

// linker links profile records to their methods.
type linker struct {
	*image
	methodAt    map[uint64]int
	methodNamed map[string]int // made when first needed
	linked      [class]int     // by recordKind
}

// link turns the records into a Map, complete except for Kinds.
func (im *image) link() *Map {
	l := linker{image: im, methodAt: make(map[uint64]int, len(im.methods))}
	for i, address := range im.methodAddresses {
		l.methodAt[address] = i
	}
	for _, record := range im.profiles[methodData] {
		if m := l.owner(methodData, record, dataMethodWord); m != nil {
			m.Data = Yes
		}
	}
	saved := l.linkTraining()
	m := &Map{Counters: l.linkCounters(saved), Methods: im.methods}
	l.markUnknown()
	m.Classes, m.Notes = l.countByClass(), l.notes()
	return m
}

// owner finds a record's method by the pointer in its dump, or else by its name. Where it has both, the pointer only
// chooses among methods of that name.
func (l *linker) owner(r recordKind, record *profileRecord, word int) *Method {
	i, found := l.methodAt[record.words[word]]
	found = found && word < record.count
	if record.name != "" && (!found || l.methods[i].Signature != record.name) {
		if l.methodNamed == nil {
			l.methodNamed = make(map[string]int, len(l.methods))
			for i, m := range slices.Backward(l.methods) {
				l.methodNamed[m.Signature] = i
			}
		}
		i, found = l.methodNamed[record.name]
	}
	if !found {
		return nil
	}
	l.linked[r]++
	return &l.methods[i]
}

func (l *linker) addresses(r recordKind) map[uint64]*profileRecord {
	at := make(map[uint64]*profileRecord, len(l.profiles[r]))
	for _, record := range l.profiles[r] {
		at[record.address] = record
	}
	return at
}

// linkTraining marks the trained methods and their tiers, and returns the addresses that MethodTrainingData records
// have in their pointer to MethodCounters.
func (l *linker) linkTraining() map[uint64]bool {
	compiles, saved := l.addresses(compileTraining), map[uint64]bool{}
	for _, record := range l.profiles[methodTraining] {
		m := l.owner(methodTraining, record, trainingMethodWord)
		if m == nil {
			continue
		}
		m.Training = Yes
		if record.count > trainingCountersWord {
			saved[record.words[trainingCountersWord]] = true
		}
		for i, address := range record.words[trainingCompilesWord:][:tiers] {
			compile := compiles[address]
			if compile == nil || compile.name != "" && compile.name != m.Signature {
				continue
			}
			delete(compiles, address)
			l.linked[compileTraining]++
			if compile.name == "" {
				compile.tier = int8(i + 1)
			}
			m.TopTier = max(m.TopTier, compile.tier)
		}
	}
	for _, compile := range compiles {
		compile.count = 0 // none of its words is a method
		if m := l.owner(compileTraining, compile, 0); m != nil {
			m.TopTier = max(m.TopTier, compile.tier)
		}
	}
	return saved
}

func (l *linker) linkCounters(saved map[uint64]bool) []Counters {
	records := l.profiles[methodCounters]
	pointed := slices.ContainsFunc(records, func(r *profileRecord) bool { return saved[r.address] })
	all := make([]Counters, len(records))
	for i, record := range records {
		counters := Counters{Bytes: record.size}
		m := l.owner(methodCounters, record, countersMethodWord)
		if m != nil {
			m.Counters, counters.Method = Yes, m.Signature
		}
		switch {
		case saved[record.address]:
			counters.Reach = FromTraining
		case m == nil || l.noneLinked(methodTraining):
		case pointed || m.Training == No:
			counters.Reach = FromMethod
		}
		all[i] = counters
	}
	// The map has names but no pointers. If a trained method has one MethodCounters, training saved it. If it has two,
	// training saved one of them, which is taken to be the first.
	if !pointed {
		count := map[string]int{}
		for _, counters := range all {
			count[counters.Method]++
		}
		for i, counters := range all {
			if counters.Reach != ReachUnknown || counters.Method == "" || l.noneLinked(methodTraining) {
				continue
			}
			if all[i].Reach = FromMethod; count[counters.Method] > 0 {
				all[i].Reach, count[counters.Method] = FromTraining, 0
			}
		}
	}
	return all
}

// noneLinked reports whether the map has records of a kind, and none of them could be linked to a method.
func (l *linker) noneLinked(r recordKind) bool { return len(l.profiles[r]) > 0 && l.linked[r] == 0 }

func (l *linker) markUnknown() {
	for i := range l.methods {
		m := &l.methods[i]
		if l.noneLinked(methodCounters) {
			m.Counters = Unknown
		}
		if l.noneLinked(methodData) {
			m.Data = Unknown
		}
		if l.noneLinked(methodTraining) {
			m.Training = Unknown
		}
		if l.noneLinked(compileTraining) && m.Training != No {
			m.TopTier = Untold
		}
	}
}

func (l *linker) countByClass() []Class {
	classes := make([]Class, 0, len(l.classes))
	byName := make(map[string]int, len(l.classes))
	find := func(name string) *Class {
		i, seen := byName[name]
		if !seen {
			i, byName[name] = len(classes), len(classes)
			classes = append(classes, Class{Name: name})
		}
		return &classes[i]
	}
	for _, name := range l.classes {
		find(name)
	}
	for _, m := range l.methods {
		name, ok := parseSignature(m.Signature)
		if !ok {
			continue
		}
		class := find(name.class)
		class.Methods++
		switch m.Training {
		case Yes:
			class.Trained++
		case Unknown:
			class.Trained = Untold
		}
	}
	return classes
}

func (l *linker) notes() []string {
	var unlinked, orphans []string
	dumped := false
	for r, records := range l.profiles {
		dumped = dumped || slices.ContainsFunc(records, func(record *profileRecord) bool { return record.count > 0 })
		switch missing := len(records) - l.linked[r]; {
		case l.noneLinked(recordKind(r)):
			unlinked = append(unlinked, kindNames[r])
		case missing > 0 && recordKind(r) != compileTraining: // a method keeps only its last compilation at each tier
			orphans = append(orphans, fmt.Sprintf("%d %s", missing, kindNames[r]))
		}
	}
	var notes []string
	switch kinds := strings.Join(unlinked, ", "); {
	case len(unlinked) == 0:
	case dumped:
		notes = append(notes, "this JVM lays out its "+kinds+" unlike a release build of JDK 25, so their methods are unknown; later JDKs name them")
	default:
		notes = append(notes, "this map does not say which methods have "+kinds+"; for that, log it with "+logFlag)
	}
	if len(orphans) > 0 {
		notes = append(notes, "records of methods that are not in this image: "+strings.Join(orphans, ", "))
	}
	return notes
}
