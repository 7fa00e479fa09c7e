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
	gap := int32(slices.IndexFunc(t.labels, func(l label) bool { return t.names[l.name].leftOut }))
	isGap := func(node int32) bool { return node != 0 && t.nodes[node].label == gap }
	var sum weight
	for _, r := range rows {
		if isGap(r.node) || isGap(t.nodes[r.node].parent) {
			sum.add(r.weight)
		}
	}
	return t.scale.width(sum)
}

// newTree puts a draft in order, without the nodes that no row leads through. It takes its nodes and all rows over, as
// a second copy would be most of a graph's memory.
func newTree(d *draft, threads []thread, threadRows [][]row) *tree {
	t := &tree{scale: d.scale, nodes: d.nodes, threads: threads, threadRows: threadRows}
	t.findSizes(append(slices.Clip(threadRows), d.rows))
	t.addLabels(d.profile)
	places := t.places()
	t.takeRows(d.rows, places)
	for i, rows := range threadRows {
		threadRows[i] = moveRows(rows, places)
	}
	for i := range t.nodes {
		n := &t.nodes[i]
		n.parent, n.after = places[n.parent], places[i]+n.after
	}
	for i := range int32(len(places)) {
		for to := places[i]; to != i; to = places[i] {
			t.nodes[i], t.nodes[to], places[i], places[to] = t.nodes[to], t.nodes[i], places[to], to
		}
	}
	t.nodes = t.nodes[:t.nodes[0].after]
	return t
}

// findSizes sets each node's after to its size with its descendants, or to 0 if no row leads through it.
func (t *tree) findSizes(lists [][]row) {
	for i := range t.nodes {
		t.nodes[i].after = 0
	}
	for _, rows := range lists {
		for _, r := range rows {
			t.nodes[r.node].after = 1
		}
	}
	for _, n := range slices.Backward(t.nodes[1:]) {
		if parent := &t.nodes[n.parent]; n.after > 0 {
			parent.after = max(parent.after, 1) + n.after
		}
	}
}

// places returns where each node goes, given their sizes. Siblings go by label, and nodes with no size go last.
func (t *tree) places() []int32 {
	siblings, places := t.siblingsByLabel(), make([]int32, len(t.nodes))
	offsets := make([]int32, len(siblings)) // from the first child of their parent
	for i, node := range siblings {
		taken := &places[t.nodes[node].parent]
		offsets[i], *taken = *taken, *taken+t.nodes[node].after
	}
	clear(places)
	for i, node := range siblings {
		places[node] = offsets[i]
	}
	unused := t.nodes[0].after
	for i := 1; i < len(t.nodes); i++ {
		if n := &t.nodes[i]; n.after > 0 {
			places[i] += places[n.parent] + 1
		} else {
			places[i], unused = unused, unused+1
		}
	}
	return places
}

// siblingsByLabel leaves out the only children, which in deep stacks are nearly all nodes.
func (t *tree) siblingsByLabel() []int32 {
	hasSiblings := func(n node) bool { return n.after > 0 && n.after+1 < t.nodes[n.parent].after }
	starts := make([]int32, len(t.labels)+1)
	for _, n := range t.nodes[1:] {
		if hasSiblings(n) {
			starts[n.label+1]++
		}
	}
	for label := range t.labels {
		starts[label+1] += starts[label]
	}
	siblings := make([]int32, starts[len(t.labels)])
	for i, n := range t.nodes[1:] {
		if hasSiblings(n) {
			siblings[starts[n.label]] = int32(i + 1)
			starts[n.label]++
		}
	}
	return siblings
}

// takeRows is moveRows for those of all threads. It needs no sort, as it finds the first row of each node anyway.
func (t *tree) takeRows(rows []row, places []int32) {
	size := t.nodes[0].after
	t.firstRow = make([]int32, size+1)
	for i := range rows {
		rows[i].node = places[rows[i].node]
		t.firstRow[rows[i].node+1] = 1
	}
	for node := range size {
		t.firstRow[node+1] += t.firstRow[node]
	}
	t.before = make([]weight, t.firstRow[size]+1)
	for _, r := range rows {
		t.before[t.firstRow[r.node]+1].add(r.weight)
	}
	t.rows = rows[:0]
	for node := range size {
		if i := t.firstRow[node]; t.firstRow[node+1] > i {
			t.rows = append(t.rows, row{node, t.before[i+1]})
			t.before[i+1].add(t.before[i])
		}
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

// labelKey is a frame, a tier and whether it ran in others too.
type labelKey int32

const labelsPerFrame = 2 * (labelKey(view.NoTier) + 1)

func keyOf(frame int32, tier view.Tier, mixed bool) labelKey {
	return labelKey(frame)*labelsPerFrame + 2*labelKey(tier) + labelKey(bit(mixed))
}

func (k labelKey) frame() int32    { return int32(k / labelsPerFrame) }
func (k labelKey) tier() view.Tier { return view.Tier(k % labelsPerFrame / 2) }

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

// addLabels makes the labels and names of the nodes that have a size, and gives those their labels for their keys.
func (t *tree) addLabels(p *profile) {
	type use struct {
		key   labelKey
		nodes int32
	}
	var (
		uses    []use
		numbers [labelsPerFrame][]int32 // by frame, in uses plus one, and later in labels; most tiers have none
	)
	frames := p.leftOutFrame() + 1
	number := func(key labelKey) *int32 {
		byFrame := &numbers[key%labelsPerFrame]
		if *byFrame == nil {
			*byFrame = make([]int32, frames)
		}
		return &(*byFrame)[key.frame()]
	}
	for _, n := range t.nodes[1:] {
		if n.after == 0 {
			continue
		}
		i := number(labelKey(n.label))
		if *i == 0 {
			uses = append(uses, use{key: labelKey(n.label)})
			*i = int32(len(uses))
		}
		uses[*i-1].nodes++
	}
	slices.SortFunc(uses, func(a, b use) int {
		return int(cmp.Or(b.nodes-a.nodes, int32(a.key-b.key))) // frames are in order of their names
	})
	nameOf := make([]int32, frames) // plus one
	t.names, t.labels = make([]name, 0, min(len(uses), int(frames))), make([]label, 0, len(uses))
	for i, u := range uses {
		frame := u.key.frame()
		if nameOf[frame] == 0 {
			t.names = append(t.names, p.nameOf(frame))
			nameOf[frame] = int32(len(t.names))
		}
		*number(u.key), t.labels = int32(i), append(t.labels, label{nameOf[frame] - 1, u.key.tier(), u.key%2 == 1})
	}
	for i := 1; i < len(t.nodes); i++ {
		if n := &t.nodes[i]; n.after > 0 {
			n.label = *number(labelKey(n.label))
		}
	}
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
