package metadata

import (
	"cmp"
	"sort"
)

const rootSignature = 'B' | 'S'<<8 | 'J'<<16 | 'B'<<24

// span is a part of an image.
type span struct{ start, end int64 }

// rowSet is where a table's rows are.
type rowSet struct {
	start, count, rowBytes int64
	widths                 []int64
}

func newRowSet(start, count int64, widths ...int64) rowSet {
	set := rowSet{start: start, count: count, widths: widths}
	for _, width := range widths {
		set.rowBytes += width
	}
	return set
}

func (set *rowSet) end() int64 { return set.start + set.count*set.rowBytes }

// streams lists the heaps and the tables' stream of the metadata at root, by name.
func (r *reader) streams(root int64) map[string]span {
	const versionLength, maxStreams, maxStreamName = 12, 16, 32
	streams := map[string]span{}
	at := root + versionLength + 4 + r.u32(root+versionLength) + 4
	for range min(r.u16(at-2), maxStreams) {
		start, size, name := root+r.u32(at), r.u32(at+4), r.text(at+8, maxStreamName)
		streams[name] = span{start, start + size}
		at += 8 + int64(len(name)+4)&^3
	}
	return streams
}

// tableHeader returns the number of rows of each table, which heaps are large, and where the first table starts.
func (r *reader) tableHeader(at int64) (rows [tableCount]int64, largeHeaps uint64, first int64) {
	const heapSizes, present, rowCounts, hasExtraWord = 6, 8, 24, 0x40
	largeHeaps, valid := r.number(at+heapSizes, 1), r.number(at+present, 8)
	at += rowCounts
	for t := range unused {
		if valid>>t&1 != 0 {
			rows[t], at = r.u32(at), at+4
		}
	}
	if largeHeaps&hasExtraWord != 0 {
		at += 4
	}
	return rows, largeHeaps, at
}

// cell reads one column of a row, which counts from 1.
func (r *reader) cell(set *rowSet, row int64, column int) int64 {
	if row < 1 || row > set.count {
		r.err = cmp.Or(r.err, errDamaged)
	}
	at := set.start + (row-1)*set.rowBytes
	for _, width := range set.widths[:column] {
		at += width
	}
	return int64(r.number(at, int(set.widths[column])))
}

// lastAtMost returns the last row whose value in a sorted column is at most the given one, or 0.
func (r *reader) lastAtMost(set *rowSet, column int, value int64) int64 {
	return int64(sort.Search(int(set.count), func(i int) bool { return r.cell(set, int64(i)+1, column) > value }))
}

// blob returns an entry of a heap of blobs, or its first bytes.
func (r *reader) blob(heap span, index, limit int64) []byte {
	at := heap.start + index
	head := numbers{rest: r.bytes(at, min(4, heap.end-at))}
	before := len(head.rest)
	size := int64(head.unsigned())
	if at += int64(before - len(head.rest)); head.failed || at+size > heap.end {
		r.err = cmp.Or(r.err, errDamaged)
	}
	return r.bytes(at, min(size, limit))
}
