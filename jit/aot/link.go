package aot

import (
	"fmt"
	"slices"
	"strings"
)

// binder ties profile records to their methods.
type binder struct {
	*image
	methodAt    map[uint64]int
	methodNamed map[string]int // made when first needed
	tied        [class]int     // by role
}

// tie turns the records into a map, but for its kinds.
func (im *image) tie() *Map {
	b := binder{image: im, methodAt: make(map[uint64]int, len(im.methods))}
	for i, address := range im.methodAddresses {
		b.methodAt[address] = i
	}
	for _, record := range im.profiles[methodData] {
		if m := b.owner(methodData, record, dataMethodWord); m != nil {
			m.Data = Yes
		}
	}
	saved := b.tieTraining()
	m := &Map{Counters: b.tieCounters(saved), Methods: im.methods}
	b.markUnknown()
	m.Classes, m.Notes = b.countByClass(), b.notes()
	return m
}

// owner finds a record's method by the pointer in its dump, or else by its name. Where it has both, the pointer only
// chooses among methods of that name.
func (b *binder) owner(r role, record *profileRecord, word int) *Method {
	i, found := b.methodAt[record.words[word]]
	found = found && word < record.count
	if record.name != "" && (!found || b.methods[i].Signature != record.name) {
		if b.methodNamed == nil {
			b.methodNamed = make(map[string]int, len(b.methods))
			for i, m := range slices.Backward(b.methods) {
				b.methodNamed[m.Signature] = i
			}
		}
		i, found = b.methodNamed[record.name]
	}
	if !found {
		return nil
	}
	b.tied[r]++
	return &b.methods[i]
}

func (b *binder) addresses(r role) map[uint64]*profileRecord {
	at := make(map[uint64]*profileRecord, len(b.profiles[r]))
	for _, record := range b.profiles[r] {
		at[record.address] = record
	}
	return at
}

// tieTraining marks the trained methods and their tiers, and returns the addresses that training data may keep counters at.
func (b *binder) tieTraining() map[uint64]bool {
	compiles, saved := b.addresses(compileTraining), map[uint64]bool{}
	for _, record := range b.profiles[methodTraining] {
		m := b.owner(methodTraining, record, trainingMethodWord)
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
			b.tied[compileTraining]++
			if compile.name == "" {
				compile.tier = int8(i + 1)
			}
			m.TopTier = max(m.TopTier, compile.tier)
		}
	}
	for _, compile := range compiles {
		compile.count = 0 // none of its words is a method
		if m := b.owner(compileTraining, compile, 0); m != nil {
			m.TopTier = max(m.TopTier, compile.tier)
		}
	}
	return saved
}

func (b *binder) tieCounters(saved map[uint64]bool) []Counters {
	records := b.profiles[methodCounters]
	pointed := slices.ContainsFunc(records, func(r *profileRecord) bool { return saved[r.address] })
	all := make([]Counters, len(records))
	for i, record := range records {
		counters := Counters{Bytes: record.size}
		m := b.owner(methodCounters, record, countersMethodWord)
		if m != nil {
			m.Counters, counters.Method = Yes, m.Signature
		}
		switch {
		case saved[record.address]:
			counters.Reach = FromTraining
		case m == nil || b.blind(methodTraining):
		case pointed || m.Training == No:
			counters.Reach = FromMethod
		}
		all[i] = counters
	}
	// Names without pointers: a trained method's only counters are those that training saved. Of two, one is.
	if !pointed {
		count := map[string]int{}
		for _, counters := range all {
			count[counters.Method]++
		}
		for i, counters := range all {
			if counters.Reach != ReachUnknown || counters.Method == "" || b.blind(methodTraining) {
				continue
			}
			if all[i].Reach = FromMethod; count[counters.Method] > 0 {
				all[i].Reach, count[counters.Method] = FromTraining, 0
			}
		}
	}
	return all
}

// blind reports whether the map has records of a role, and says of none whose it is.
func (b *binder) blind(r role) bool { return len(b.profiles[r]) > 0 && b.tied[r] == 0 }

func (b *binder) markUnknown() {
	for i := range b.methods {
		m := &b.methods[i]
		if b.blind(methodCounters) {
			m.Counters = Unknown
		}
		if b.blind(methodData) {
			m.Data = Unknown
		}
		if b.blind(methodTraining) {
			m.Training = Unknown
		}
		if b.blind(compileTraining) && m.Training != No {
			m.TopTier = Untold
		}
	}
}

func (b *binder) countByClass() []Class {
	classes := make([]Class, 0, len(b.classes))
	byName := make(map[string]int, len(b.classes))
	find := func(name string) *Class {
		i, seen := byName[name]
		if !seen {
			i, byName[name] = len(classes), len(classes)
			classes = append(classes, Class{Name: name})
		}
		return &classes[i]
	}
	for _, name := range b.classes {
		find(name)
	}
	for _, m := range b.methods {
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

func (b *binder) notes() []string {
	var blind, stray []string
	dumped := false
	for r, records := range b.profiles {
		dumped = dumped || slices.ContainsFunc(records, func(record *profileRecord) bool { return record.count > 0 })
		switch untied := len(records) - b.tied[r]; {
		case b.blind(role(r)):
			blind = append(blind, kindNames[r])
		case untied > 0 && role(r) != compileTraining: // a method keeps only its last compilation at each tier
			stray = append(stray, fmt.Sprintf("%d %s", untied, kindNames[r]))
		}
	}
	var notes []string
	switch kinds := strings.Join(blind, ", "); {
	case len(blind) == 0:
	case dumped:
		notes = append(notes, "this JVM lays out its "+kinds+" unlike a release build of JDK 25, so their methods are unknown; later JDKs name them")
	default:
		notes = append(notes, "this map does not say which methods have "+kinds+"; for that, log it with "+logFlag)
	}
	if len(stray) > 0 {
		notes = append(notes, "records of methods that are not in this image: "+strings.Join(stray, ", "))
	}
	return notes
}
