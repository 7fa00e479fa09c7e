package gotab

// loadInlineTrees copies the span of go:func.* that holds the inline trees.
// Its address is the one word of moduledata under which the trees make sense.
// If there is none, the table does without them.
func (t *Table) loadInlineTrees(im image, m module) {
	var first, last *function
	for i := range t.functions {
		fn := &t.functions[i]
		if fn.inlineIndexes == 0 {
			continue
		}
		if first == nil || fn.inlineTree < first.inlineTree {
			first = fn
		}
		if last == nil || fn.inlineTree > last.inlineTree {
			last = fn
		}
	}
	if first == nil {
		return
	}
	// A tree's length is not stored, but no call comes after the last in use.
	calls, d := uint64(0), t.decoder()
	for _, index := range d.runs(last.inlineIndexes) {
		calls = max(calls, uint64(max(index, 0))+1)
	}
	start, end := first.inlineTree, uint64(last.inlineTree)+calls*t.layout.callBytes

	for i := moduleFirstGoFunc; i < moduleWords; i++ {
		if !t.holdsInlineTrees(im, m.word(i)) {
			continue
		}
		trees, err := im.read(m.word(i)+uint64(start), end-uint64(start))
		if err != nil {
			return
		}
		t.inlineTrees = trees
		for i := range t.functions {
			t.functions[i].inlineTree -= start
		}
		return
	}
}

// holdsInlineTrees tries the first call of some functions' trees: each must
// point at the start of a name, and at a site in its function. Zeros would
// pass for the first name, so at least one must point elsewhere.
func (t *Table) holdsInlineTrees(im image, goFunc uint64) bool {
	const enough = 16
	checked, named := 0, false
	for i := 0; i < len(t.functions) && checked < enough; i++ {
		fn := &t.functions[i]
		if fn.inlineIndexes == 0 {
			continue
		}
		data, err := im.read(goFunc+uint64(fn.inlineTree), t.layout.callBytes)
		if err != nil {
			return false
		}
		call, ok := t.layout.inlinedCall(data, 0, 0)
		if !ok || uint64(call.site) >= t.room(i) || uint64(call.name) >= uint64(len(t.names)) ||
			call.name > 0 && t.names[call.name-1] != 0 {
			return false
		}
		checked, named = checked+1, named || call.name > 0
	}
	return named
}
