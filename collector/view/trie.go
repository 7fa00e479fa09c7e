package view

import (
	"math/bits"

	"github.com/proffs/proffs/collector/internal/store"
)

// trie is the part of the store's nodes that a view's stacks use, in segments that do not branch. It takes two bits a
// node and about two segments a stack, however deep the stacks are.
type trie struct {
	segments      []segment // in preorder, where descendants follow directly; the last only has its member before
	roots         [roots]int32
	nodes, stacks int

	// Before the segments are in preorder they are numbered: the roots, and then the others in the order of their nodes.
	lasts   nodeSet // of the segments
	numbers []int32 // by word of lasts, that of the first segment to end in it
	places  []int32 // in segments, by number
}

// segment is nodes with consecutive ids, each the parent of the next. Only the last has other children, or samples.
type segment struct {
	before   Weight       // of all earlier segments
	from, to store.NodeID // to is excluded; a root has none
	after    int32        // the first segment that is not its descendant
}

func (s *segment) len() int { return int(s.to - s.from) }

// The numbers of the roots.
const (
	wholeRoot = iota
	truncatedRoot
	otherRoot
	roots
)

// own returns the weight of the stacks that end with a segment, and total that of all that pass through it.
func (t *trie) own(i int32) Weight { return t.segments[i+1].before.minus(t.segments[i].before) }

func (t *trie) total(i int32) Weight {
	return t.segments[t.segments[i].after].before.minus(t.segments[i].before)
}

// trie takes passes over arrays. Their cache misses overlap, where those of following links would not.
func (q *query) trie() *trie {
	ends, weights, stacks := q.stackEnds()
	words := q.Nodes.Len()/64 + 1
	t := &trie{stacks: stacks, lasts: make(nodeSet, words), numbers: make([]int32, words)}
	for _, end := range ends {
		t.lasts.add(end)
	}
	firsts, count := t.findSegments(&q.Nodes), int32(roots)
	for word, members := range t.lasts {
		t.numbers[word] = count
		count += int32(bits.OnesCount64(members))
	}
	t.layOut(&q.Nodes, firsts, count)
	for i, end := range ends { // in a pass of its own, so that the next one's cache misses overlap
		ends[i] = store.NodeID(t.segmentOf(end))
	}
	for i, segment := range ends {
		t.segments[segment+1].before.add(weights[i])
	}
	var sum Weight
	for i := range t.segments {
		sum.add(t.segments[i].before)
		t.segments[i].before = sum
	}
	return t
}

// stackEnds returns the nodes at which samples were taken, and their weights. A sparse query lists a node for each row.
func (q *query) stackEnds() (ends []store.NodeID, weights []Weight, stacks int) {
	if !q.sparse {
		weights, ends = make([]Weight, q.Stacks.Len()), make([]store.NodeID, 0, q.Stacks.Len())
		q.scanRuns(func(rows []store.Row, _ bool) { addByStack(weights, rows) })
		for stack, weight := range weights {
			if weight != (Weight{}) {
				weights[len(ends)], ends = weight, append(ends, q.Stacks.At(store.StackID(stack)).Node)
			}
		}
		return ends, weights, len(ends)
	}
	seen, room := make([]bool, q.Stacks.Len()), min(q.History.Len(), q.Stacks.Len()/sparseRatio/4)
	ends, weights = make([]store.NodeID, 0, room), make([]Weight, 0, room)
	q.scanRuns(func(rows []store.Row, _ bool) {
		for i := range rows {
			if stack, weight := rows[i].Stack, weightOf(&rows[i]); weight != (Weight{}) {
				if ends, weights = append(ends, store.NodeID(stack)), append(weights, weight); !seen[stack] {
					seen[stack] = true
					stacks++
				}
			}
		}
	})
	for i, stack := range ends { // in a pass of its own, so that cache misses overlap
		ends[i] = q.Stacks.At(store.StackID(stack)).Node
	}
	return ends, weights, stacks
}

// findSegments adds to lasts the nodes at which the stacks branch, and returns the first node of each segment.
func (t *trie) findSegments(nodes *store.Table[store.NodeID, store.Node]) (firsts nodeSet) {
	firsts = make(nodeSet, len(t.lasts))
	for last := t.lasts.below(store.NodeID(nodes.Len())); !last.IsRoot(); last = t.lasts.below(last) {
		first, parent := last, nodes.At(last).Parent
		for !parent.IsRoot() && parent == first-1 && !t.lasts.has(parent) {
			first--
			parent = nodes.At(first).Parent
		}
		if firsts.add(first); !parent.IsRoot() {
			t.lasts.add(parent)
		}
		t.nodes += int(last-first) + 1
	}
	return firsts
}

func (t *trie) layOut(nodes *store.Table[store.NodeID, store.Node], firsts nodeSet, count int32) {
	// A slot holds the size of a segment's subtree, less one, and later the position before which its next child goes.
	parents, slots := make([]int32, roots, count), make([]int32, count)
	for first := range firsts.all {
		parents = append(parents, t.numberOf(nodes.At(first).Parent))
	}
	for i := count - 1; i >= roots; i-- {
		slots[parents[i]] += 1 + slots[i]
	}
	t.segments = make([]segment, count+1)
	for root, at := 0, int32(0); root < roots; root++ {
		t.roots[root], at = at, at+1+slots[root]
		t.segments[t.roots[root]].after, slots[root] = at, at
	}
	i := roots
	for first := range firsts.all {
		after := slots[parents[i]]
		at := after - 1 - slots[i]
		t.segments[at] = segment{from: first, to: t.lasts.from(first) + 1, after: after}
		slots[parents[i]], slots[i] = at, after
		i++
	}
	for i := range slots { // a segment comes just before its first child
		slots[i]--
	}
	t.places = slots
}

func (t *trie) numberOf(id store.NodeID) int32 {
	if id.IsRoot() {
		return int32(store.WholeRoot - id)
	}
	return t.numbers[id/64] + int32(bits.OnesCount64(t.lasts[id/64]&(1<<(id%64)-1)))
}

// segmentOf returns the segment that ends at a node, which there must be.
func (t *trie) segmentOf(id store.NodeID) int32 { return t.places[t.numberOf(id)] }
