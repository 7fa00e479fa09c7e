package aot

// Difference is a method whose profile records differ between two maps.
type Difference struct {
	Signature  string
	This, Base Profile
}

// Comparison is two maps, method by method.
type Comparison struct {
	Differences        []Difference // in no order
	OnlyThis, OnlyBase int          // how many methods the other map lacks
}

// Compare matches methods by signature. A method that a map lacks has no records there, and Unknown never counts as a
// difference. Hidden classes match without their addresses, so those of one name count as one class, with every record
// that any of them has.
func Compare(this, base *Map) Comparison {
	type pair struct {
		profiles [2]Profile
		present  [2]bool
	}
	pairs := make(map[string]pair, len(this.Methods))
	for side, m := range []*Map{this, base} {
		for _, method := range m.Methods {
			key := stableName(method.Signature)
			both := pairs[key]
			p := &both.profiles[side]
			*p = Profile{max(p.Counters, method.Counters), max(p.Data, method.Data), max(p.Training, method.Training)}
			both.present[side] = true
			pairs[key] = both
		}
	}
	differ := func(a, b Answer) bool { return a != b && a != Unknown && b != Unknown }
	var c Comparison
	for signature, both := range pairs {
		switch {
		case !both.present[0]:
			c.OnlyBase++
		case !both.present[1]:
			c.OnlyThis++
		}
		if a, b := both.profiles[0], both.profiles[1]; differ(a.Counters, b.Counters) || differ(a.Data, b.Data) || differ(a.Training, b.Training) {
			c.Differences = append(c.Differences, Difference{signature, a, b})
		}
	}
	return c
}
