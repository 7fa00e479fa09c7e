package flame

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

// weight is what a frame holds, with all that it calls.
type weight struct{ samples, value, base uint64 }

func (w weight) plus(more weight) weight {
	return weight{w.samples + more.samples, w.value + more.value, w.base + more.base}
}

// label names a frame. The root and the placeholder for frames left out are not code, and have no tier.
type label struct {
	view.Frame
	role role
}

type role uint8

const (
	code role = iota
	root
	omitted
)

type node struct {
	weight
	pruned               weight // of the callees that have no node
	label, depth, parent int32
	rank                 int32 // in tree.byWidth
	children             span  // of tree.byName
}

type span struct{ from, to int32 }

// tree is the calls that may be drawn. Node 0 is the root.
type tree struct {
	differential bool
	total        weight // without samples
	scale        scale
	nodes        []node
	labels       []label
	byName       []int32 // every node but the root, with its siblings
	byWidth      []int32 // every node, widest first, and so each after its parent
}

const (
	rootLabel = iota
	omittedLabel
	firstCodeLabel
)

func (t *tree) node(i int32) *node { return &t.nodes[i] }

func (t *tree) children(n *node) []int32 { return t.byName[n.children.from:n.children.to] }

func newTree(g Graph) *tree {
	t := &tree{differential: len(g.Calls.Stacks) > 1, labels: make([]label, firstCodeLabel, firstCodeLabel+len(g.Calls.Frames))}
	t.labels[rootLabel] = label{view.Frame{Method: "all"}, root}
	t.labels[omittedLabel] = label{view.Frame{Method: "[narrow frames]"}, omitted}
	for _, frame := range g.Calls.Frames {
		t.labels = append(t.labels, label{Frame: frame})
	}
	t.buildNodes(g.Calls, g.Rates)
	t.sortByName()
	t.sortByWidth()
	return t
}

func (t *tree) sortByName() {
	t.byName = make([]int32, len(t.nodes)-1)
	for i := range t.byName {
		t.byName[i] = int32(i + 1)
	}
	slices.SortFunc(t.byName, func(a, b int32) int {
		if order := cmp.Compare(t.node(a).parent, t.node(b).parent); order != 0 {
			return order
		}
		x, y := &t.labels[t.node(a).label], &t.labels[t.node(b).label]
		return cmp.Or(cmp.Compare(x.Method, y.Method), cmp.Compare(x.Image, y.Image), cmp.Compare(x.Tier, y.Tier))
	})
	for i, child := range t.byName {
		siblings := &t.node(t.node(child).parent).children
		if siblings.to == 0 {
			siblings.from = int32(i)
		}
		siblings.to = int32(i + 1)
	}
}

// sortByWidth ranks all nodes. Of equally wide ones the outermost rank first.
func (t *tree) sortByWidth() {
	t.byWidth = make([]int32, 1, len(t.nodes))
	for i := 0; i < len(t.byWidth); i++ {
		n := t.node(t.byWidth[i])
		n.rank = int32(i)
		t.byWidth = append(t.byWidth, t.children(n)...)
	}
	slices.SortFunc(t.byWidth, func(a, b int32) int {
		x, y := t.node(a), t.node(b)
		if x.value == y.value && x.base == y.base {
			return cmp.Compare(x.rank, y.rank)
		}
		return cmp.Or(cmp.Compare(t.width(y.weight), t.width(x.weight)), cmp.Compare(x.rank, y.rank))
	})
	for rank, i := range t.byWidth {
		t.node(i).rank = int32(rank)
	}
}

// width returns w's part of the graph. It is the mean of both profiles, so that code which has gone can still be seen.
func (t *tree) width(w weight) float64 {
	now, base := t.scale.measure(w)
	if now+base == 0 {
		return 0
	}
	allNow, allBase := t.scale.measure(t.total)
	return (now + base) / (allNow + allBase)
}

// notes explains a graph that has nothing to show, unless the caller's notes do, or nothing to compare.
func (t *tree) notes(explained bool) []string {
	switch total := t.total; {
	case total.value == 0 && !explained:
		return []string{"There are no samples in this view."}
	case t.differential && total.base == 0:
		return []string{"The base has no samples in this view."}
	}
	return nil
}

// box is a frame that is written out.
type box struct {
	weight
	label, depth int32
}

// boxes returns the widest frames that fit the budget, each followed by its callees. A frame's other callees become
// one last box, since a gap would read as time spent in the frame itself.
func (t *tree) boxes(budget int, minWidth float64) []box {
	kept, counted := int32(0), make([]bool, len(t.labels))
	countedImage := map[string]bool{}
	for _, i := range t.byWidth {
		n := t.node(i)
		budget -= boxBytes
		if !counted[n.label] {
			counted[n.label] = true
			budget -= labelBytes + min(len(t.labels[n.label].Method), maxNameChars)
			if image := t.labels[n.label].Image; !countedImage[image] {
				countedImage[image] = true
				budget -= labelBytes + min(len(image), maxNameChars)
			}
		}
		if width := t.width(n.weight); budget < 0 || width < minWidth || width == 0 {
			break
		}
		kept++
	}
	boxes := make([]box, 0, 2*kept)
	var visit func(n *node)
	visit = func(n *node) {
		boxes = append(boxes, box{n.weight, n.label, n.depth})
		rest := n.pruned
		for _, i := range t.children(n) {
			if child := t.node(i); child.rank < kept {
				visit(child)
			} else {
				rest = rest.plus(child.weight)
			}
		}
		if t.width(rest) > minWidth {
			boxes = append(boxes, box{rest, omittedLabel, n.depth + 1})
		}
	}
	visit(t.node(0))
	return boxes
}
