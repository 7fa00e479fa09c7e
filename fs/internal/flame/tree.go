package flame

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

// tree is what the file holds.
type tree struct {
	scale      scale
	names      []name   // those of most nodes first
	labels     []label  // likewise
	nodes      []node   // the root first, and each followed by its descendants
	rows       []row    // of all threads
	firstRow   []int32  // by node, and one more: the first row that is not of an earlier node
	before     []weight // by row, and one more: the sum of the earlier ones
	threads    []thread
	threadRows [][]row // by thread; empty if there is one thread
}

// label is a name in a tier.
type label struct {
	name  int32
	tier  view.Tier
	mixed bool // it ran in other tiers too
}

type node struct {
	label, parent int32
	after         int32 // the first node that is not its descendant
}

// row is the samples whose stack ends at a node. Lists of them are in the order of their nodes.
type row struct {
	node int32
	weight
}

func (t *tree) nameOf(node int32) int32 { return t.labels[t.nodes[node].label].name }

// total returns the weight of a node and its descendants.
func (t *tree) total(node int32) weight {
	return t.before[t.firstRow[t.nodes[node].after]].minus(t.before[t.firstRow[node]])
}

// children yields those that have samples. A gap that only the threads' rows use has none.
func (t *tree) children(parent int32, visit func(child int32)) {
	for child := parent + 1; child < t.nodes[parent].after; child = t.nodes[child].after {
		if t.total(child) != (weight{}) {
			visit(child)
		}
	}
}

// shareLeftOut returns the width of the rows whose stack has a gap.
func (t *tree) shareLeftOut(rows []row) float64 {
	isGap := func(node int32) bool { return node != 0 && t.names[t.nameOf(node)].leftOut }
	var sum weight
	for _, r := range rows {
		if isGap(r.node) || isGap(t.nodes[r.node].parent) {
			sum.add(r.weight)
		}
	}
	return t.scale.width(sum)
}

// newTree puts a draft in order, without the nodes that no row leads through. It takes all rows over.
func newTree(d *draft, threads []thread, threadRows [][]row) *tree {
	t := &tree{scale: d.scale, threads: threads, threadRows: threadRows}
	sizes := make([]int32, len(d.nodes)) // with descendants
	for _, rows := range append(slices.Clip(threadRows), d.rows) {
		for _, r := range rows {
			sizes[r.node] = 1
		}
	}
	for i := len(d.nodes) - 1; i > 0; i-- {
		if parent := d.nodes[i].parent; sizes[i] > 0 {
			sizes[parent] = max(sizes[parent], 1) + sizes[i]
		}
	}
	labelOf, byLabel := t.addLabels(d, sizes)

	// Siblings go by label. Until a node of the draft has its place, that of the tree counts the places taken under it.
	places := make([]int32, len(d.nodes))
	t.nodes = make([]node, len(d.nodes))
	for _, i := range byLabel {
		taken := &t.nodes[d.nodes[i].parent].after
		places[i] = 1 + *taken // from its parent's, for now
		*taken += sizes[i]
	}
	t.nodes = t.nodes[:sizes[0]]
	t.nodes[0].after = sizes[0]
	for i := 1; i < len(d.nodes); i++ {
		if n := &d.nodes[i]; sizes[i] > 0 {
			places[i] += places[n.parent]
			t.nodes[places[i]] = node{labelOf[labelKey(n)], places[n.parent], places[i] + sizes[i]}
		}
	}
	t.rows = moveRows(d.rows, places)
	for i, rows := range threadRows {
		threadRows[i] = moveRows(rows, places)
	}
	t.addUpRows()
	return t
}

func (t *tree) addUpRows() {
	t.firstRow, t.before = make([]int32, len(t.nodes)+1), make([]weight, len(t.rows)+1)
	for i, r := range t.rows {
		t.firstRow[r.node+1], t.before[i+1] = 1, t.before[i]
		t.before[i+1].add(r.weight)
	}
	for node := range t.nodes {
		t.firstRow[node+1] += t.firstRow[node]
	}
}

// moveRows gives rows their nodes' places in the tree, in order and each once.
func moveRows(rows []row, places []int32) []row {
	for i := range rows {
		rows[i].node = places[rows[i].node]
	}
	slices.SortFunc(rows, func(a, b row) int { return int(a.node - b.node) })
	merged := rows[:0]
	for _, r := range rows {
		if last := len(merged) - 1; last >= 0 && merged[last].node == r.node {
			merged[last].add(r.weight)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

const labelsPerFrame = 2 * (int(view.NoTier) + 1)

func labelKey(n *draftNode) int { return int(n.frame)*labelsPerFrame + 2*int(n.tier) + bit(n.mixed) }

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// addLabels makes the labels and names of the nodes that have a size. It returns the labels by labelKey, and those
// nodes in the order of their labels.
func (t *tree) addLabels(d *draft, sizes []int32) (labelOf, byLabel []int32) {
	frames := int(d.leftOutFrame()) + 1
	uses := make([]int32, frames*labelsPerFrame)
	var keys []int
	for i := 1; i < len(d.nodes); i++ {
		if key := labelKey(&d.nodes[i]); sizes[i] > 0 {
			if uses[key]++; uses[key] == 1 {
				keys = append(keys, key)
			}
		}
	}
	slices.SortFunc(keys, func(a, b int) int {
		if uses[a] != uses[b] {
			return cmp.Compare(uses[b], uses[a])
		}
		return cmp.Compare(a, b) // frames are in order of their names
	})
	nameOf, starts := make([]int32, frames), make([]int32, len(keys)+1) // the first plus one; the second in byLabel
	labelOf, t.names, t.labels = uses, make([]name, 0, min(len(keys), frames)), make([]label, 0, len(keys))
	for i, key := range keys {
		frame := int32(key / labelsPerFrame)
		if nameOf[frame] == 0 {
			t.names = append(t.names, d.nameOf(frame))
			nameOf[frame] = int32(len(t.names))
		}
		starts[i+1], labelOf[key] = starts[i]+uses[key], int32(i)
		t.labels = append(t.labels, label{nameOf[frame] - 1, view.Tier(key % labelsPerFrame / 2), key%2 == 1})
	}
	byLabel = make([]int32, starts[len(keys)])
	for i := 1; i < len(d.nodes); i++ {
		if sizes[i] > 0 {
			next := &starts[labelOf[labelKey(&d.nodes[i])]]
			byLabel[*next] = int32(i)
			*next++
		}
	}
	return labelOf, byLabel
}

func (p *profile) nameOf(frame int32) name {
	if frame == p.leftOutFrame() {
		n := newName(view.Frame{Method: leftOutName})
		n.leftOut = true
		return n
	}
	n := newName(p.Frames[frame])
	n.library = n.mark == "" && p.IsLibrary(frame)
	return n
}
