package gotab

// loadInlineTrees copies the span of go:func.* that holds the inline trees.
// The position of gofunc in moduledata varies between releases, so each
// candidate word is tried. If none fits, the table has no inlined frames.
func (t *Table) loadInlineTrees(im image, m module) {
	var first, last *function
	for _, fn := range t.all() {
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
	// A tree's length is not stored: take the highest index that the last function uses.
	calls, d := uint64(0), t.newDecoder()
	for _, index := range d.runs(last.inlineIndexes) {
		calls = max(calls, uint64(max(index, 0))+1)
	}
	start, end := first.inlineTree, uint64(last.inlineTree)+calls*t.layout.callBytes

	for i := moduleFirstGoFunc; i < moduleWords; i++ {
		if !t.isGoFuncAddress(im, m.word(i)) {
			continue
		}
		trees, err := im.copy(m.word(i)+uint64(start), end-uint64(start))
		if err != nil {
			return
		}
		t.inlineTrees, t.firstTree = trees, start
		return
	}
}

// isGoFuncAddress checks the first call of some functions' trees: each must
// point at the start of a name, and at a PC in its function. Zeros would
// pass for the first name, so at least one must point elsewhere.
func (t *Table) isGoFuncAddress(im image, goFunc uint64) bool {
	const enough = 16
	checked, named := 0, false
	for i, fn := range t.all() {
		if checked == enough {
			break
		} else if fn.inlineIndexes == 0 {
			continue
		}
		data, err := image{File: im.File}.copy(goFunc+uint64(fn.inlineTree), t.layout.callBytes)
		if err != nil {
			return false
		}
		call, ok := t.layout.inlinedCall(data, 0, 0)
		if !ok || uint64(call.parentPC) >= t.maxSize(i) || uint64(call.name) >= uint64(t.funcnametab.Len()) ||
			call.name > 0 && t.funcnametab.At(int(call.name-1)) != 0 {
			return false
		}
		checked, named = checked+1, named || call.name > 0
	}
	return named
}
