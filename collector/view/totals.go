package view

import (
	"unsafe"

	"github.com/proffs/proffs/collector/internal/store"
)

// methodSums is the weights by method id. The markers are last, so they move as the methods grow in number.
type methodSums []methodWeights

type methodWeights struct{ self, total Weight }

func (m methodSums) Bytes() int { return len(m) * int(unsafe.Sizeof(methodWeights{})) }

// plus returns m with a query's rows added. A method's total is the weight below its outermost occurrences, so a
// recursive call adds nothing.
func (m methodSums) plus(q *query) methodSums {
	t, f := q.trie(), q.frames()
	sums := make(methodSums, f.methodCount())
	if len(m) > 0 {
		copy(sums, m[:len(m)-markers])
		copy(sums[len(sums)-markers:], m[len(m)-markers:])
	}
	sums[f.other.method()].total.add(t.total(t.roots[otherRoot])) // [truncated] is no method
	countedUntil := make([]int32, len(sums))                      // the end of the latest subtree in each method's total
	for i, sites := range t.sites(f) {
		if i == t.roots[otherRoot] {
			countedUntil[f.other.method()] = t.segments[i].after
		}
		if len(sites) == 0 {
			continue
		}
		total, after := t.total(i), t.segments[i].after
		enter := func(code frameCode) {
			if method := code.method(); countedUntil[method] <= i {
				countedUntil[method] = after
				sums[method].total.add(total)
			}
		}
		for _, s := range sites {
			if enter(s.innermost); s.outer != 0 {
				for _, code := range f.outer(s) {
					enter(code)
				}
			}
		}
		sums[sites[len(sites)-1].innermost.method()].self.add(t.own(i))
	}
	return sums
}

// leafSums is the weights by innermost location.
type leafSums []Weight

func (l leafSums) Bytes() int { return len(l) * int(unsafe.Sizeof(Weight{})) }

func (l leafSums) plus(q *query) leafSums {
	sums := make(leafSums, q.Locations.Len())
	copy(sums, l)
	if q.sparse {
		q.scan(func(row *store.Row, _ bool) { sums[q.Leaf(row.Stack)].add(weightOf(row)) })
		return sums
	}
	for stack, weight := range q.byStack().all {
		sums[q.Leaf(stack)].add(weight)
	}
	return sums
}

// byLeaf returns a tally that must not be added to.
func (q *query) byLeaf() *tally[store.LocationID] {
	return (&tally[store.LocationID]{weights: sumOf[leafSums](q)}).inOrder()
}
