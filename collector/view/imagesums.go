package view

import "unsafe"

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
	f := newFrames(q.Snapshot, len(q.viewers) > 0)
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
