package view

import "unsafe"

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
	f := newFrames(q.Snapshot, len(q.viewers) > 0, true)
	var (
		rowOf = map[uint64]int{} // by the image's text and the tier
		codes []frameCode
	)
	for leaves, weights := range q.leaves {
		codes = f.innermostOf(leaves, codes)
		for i, code := range codes {
			key := f.imageKey(code.method())<<tierBits | uint64(code.tier())
			row, known := rowOf[key]
			if !known {
				image, _ := f.names(code.method())
				sums.row(imageTier{image, code.tier()}, imageWeight{imageTier: imageTier{image, code.tier()}})
				row = sums.at[imageTier{image, code.tier()}]
				rowOf[key] = row
			}
			sums.rows[row].add(weights[i])
		}
	}
	return sums.rows
}
