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

// imageSums is the weights by the image and the tier of the innermost frame.
type imageSums []imageWeight

type imageWeight struct {
	Weight
	imageTier
}

type imageTier struct {
	image string
	tier  Tier
}

func (s imageSums) Bytes() int { return cap(s) * int(unsafe.Sizeof(imageWeight{})) }

func (s imageSums) plus(q *query) imageSums {
	var sums grouping[imageTier, imageWeight]
	for _, w := range s {
		sums.row(w.imageTier, w)
	}
	f := q.frames()
	rowOf := make([]int32, f.methodCount()<<tierBits) // by code, plus one
	add := func(code frameCode, weight Weight) {
		if rowOf[code] == 0 {
			image, _ := f.names(code.method())
			key := imageTier{image, code.tier()}
			sums.row(key, imageWeight{imageTier: key})
			rowOf[code] = int32(sums.at[key]) + 1
		}
		sums.rows[rowOf[code]-1].add(weight)
	}
	if !q.sparse {
		for leaf, weight := range q.byLeaf().all {
			add(f.site(leaf).innermost, weight)
		}
		return sums.rows
	}
	var leaves []store.LocationID
	q.scanRuns(func(rows []store.Row, _ bool) {
		leaves = leaves[:0]
		for i := range rows { // a loop of its own, so that its cache misses overlap
			leaves = append(leaves, q.Leaf(rows[i].Stack))
		}
		for i, leaf := range leaves {
			add(f.site(leaf).innermost, weightOf(&rows[i]))
		}
	})
	return sums.rows
}
