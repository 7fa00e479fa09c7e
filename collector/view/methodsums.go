package view

import "unsafe"

// methodSums is the weights by method id. The markers are last, so they move as the methods grow in number.
type methodSums struct{ self, total []Weight }

func (m methodSums) Bytes() int { return 2 * len(m.self) * int(unsafe.Sizeof(Weight{})) }

// byMethod returns a copy of some weights, for so many methods and markers.
func byMethod(earlier []Weight, count int) []Weight {
	weights := make([]Weight, count)
	if len(earlier) > 0 {
		copy(weights, earlier[:len(earlier)-markers])
		copy(weights[count-markers:], earlier[len(earlier)-markers:])
	}
	return weights
}

// plus returns m with a query's rows added. A method's total is the weight below its outermost occurrences, so a
// recursive call adds nothing.
func (m methodSums) plus(q *query) methodSums {
	t, f := q.trie(), q.frames()
	f.expect(t.nodes)
	self, totals := byMethod(m.self, f.methodCount()), byMethod(m.total, f.methodCount())
	totals[f.other.method()].add(t.total(t.roots[otherRoot])) // [truncated] is no method
	countedUntil := make([]int32, len(totals))                // the end of the latest subtree in each method's total
	var (
		batch  siteBatch
		loaded int32
		sites  []site // of the rest of the batch
	)
	for i := range int32(len(t.places)) {
		if i == loaded {
			loaded = batch.load(t, f, i, 256)
			sites = batch.sites
		}
		length, after := t.segments[i].len(), t.segments[i].after
		if i == t.roots[otherRoot] {
			countedUntil[f.other.method()] = after
		}
		if length == 0 {
			continue
		}
		total := t.total(i)
		enter := func(code frameCode) {
			if method := code.method(); countedUntil[method] <= i {
				countedUntil[method] = after
				totals[method].add(total)
			}
		}
		for _, s := range sites[:length] {
			if enter(s.innermost); s.outer != 0 {
				for _, code := range f.outer(s) {
					enter(code)
				}
			}
		}
		self[sites[length-1].innermost.method()].add(t.own(i))
		sites = sites[length:]
	}
	return methodSums{self, totals}
}
