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

// label names a frame. The root and the stand-in for frames left out are not code, and have no tier.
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
	label, depth int32
	rank         int32 // in tree.byWidth
	children     []int32
}

// tree is the stacks merged from the outermost frame inwards. Node 0 is the root.
type tree struct {
	differential bool
	pages        []*[pageNodes]node // one growing slice would be copied to five times its size
	count        int32
	labels       []label
	byWidth      []int32 // every node, widest first, and so each after its parent
}

const (
	rootLabel = iota
	omittedLabel
)

const pageNodes = 1024

func (t *tree) node(i int32) *node { return &t.pages[i/pageNodes][i%pageNodes] }

func (t *tree) newNode(n node) int32 {
	if t.count%pageNodes == 0 {
		t.pages = append(t.pages, new([pageNodes]node))
	}
	*t.node(t.count) = n
	t.count++
	return t.count - 1
}

func newTree(g Graph) *tree {
	t := &tree{differential: g.Base != nil, labels: []label{
		rootLabel:    {view.Frame{Method: "all"}, root},
		omittedLabel: {view.Frame{Method: "[narrow frames]"}, omitted},
	}}
	t.newNode(node{})
	b := builder{t, map[view.Frame]int32{}, map[edge]int32{}}
	for s := range g.Stacks {
		b.add(s.Frames, weight{samples: s.Samples, value: s.Value})
	}
	if t.differential {
		for s := range g.Base {
			b.add(s.Frames, weight{base: s.Value})
		}
	}
	t.sort()
	return t
}

type edge struct{ parent, label int32 }

type builder struct {
	*tree
	labelOf map[view.Frame]int32
	childAt map[edge]int32
}

func (b builder) add(frames []view.Frame, w weight) {
	at := int32(0)
	b.node(at).weight = b.node(at).plus(w)
	for _, f := range frames {
		at = b.child(at, f)
		b.node(at).weight = b.node(at).plus(w)
	}
}

func (b builder) child(parent int32, f view.Frame) int32 {
	if b.differential {
		f = view.Frame{Method: f.Method} // between runs a binary's path changes, and so does a method's tier
	}
	id, known := b.labelOf[f]
	if !known {
		id = int32(len(b.labels))
		b.labelOf[f] = id
		b.labels = append(b.labels, label{Frame: f})
	}
	child, known := b.childAt[edge{parent, id}]
	if !known {
		child = b.newNode(node{label: id, depth: b.node(parent).depth + 1})
		b.childAt[edge{parent, id}] = child
		b.node(parent).children = append(b.node(parent).children, child)
	}
	return child
}

// sort puts siblings in order of name, and ranks all nodes. Of equally wide ones the outermost rank first.
func (t *tree) sort() {
	t.byWidth = make([]int32, 1, t.count)
	for i := 0; i < len(t.byWidth); i++ {
		n := t.node(t.byWidth[i])
		n.rank = int32(i)
		slices.SortFunc(n.children, func(a, b int32) int {
			x, y := &t.labels[t.node(a).label], &t.labels[t.node(b).label]
			return cmp.Or(cmp.Compare(x.Method, y.Method), cmp.Compare(x.Image, y.Image), cmp.Compare(x.Tier, y.Tier))
		})
		t.byWidth = append(t.byWidth, n.children...)
	}
	slices.SortFunc(t.byWidth, func(a, b int32) int {
		x, y := t.node(a), t.node(b)
		return cmp.Or(cmp.Compare(t.width(y.weight), t.width(x.weight)), cmp.Compare(x.rank, y.rank))
	})
	for rank, i := range t.byWidth {
		t.node(i).rank = int32(rank)
	}
}

func (t *tree) total() weight { return t.node(0).weight }

// shares returns w's part of this profile and of the base.
func (t *tree) shares(w weight) (now, base float64) {
	return float64(w.value) / float64(max(t.total().value, 1)), float64(w.base) / float64(max(t.total().base, 1))
}

// width returns w's part of the graph. Both profiles count alike, so that code which has gone can still be seen.
func (t *tree) width(w weight) float64 {
	now, base := t.shares(w)
	if t.total().value > 0 && t.total().base > 0 {
		return (now + base) / 2
	}
	return now + base
}

// notes explains a graph that has nothing to show, unless the caller's notes do, or nothing to compare.
func (t *tree) notes(explained bool) []string {
	switch total := t.total(); {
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
	const boxBytes, labelBytes = 24, 16
	kept, paid := int32(0), make([]bool, len(t.labels))
	paidImage := map[string]bool{}
	for _, i := range t.byWidth {
		n := t.node(i)
		budget -= boxBytes
		if !paid[n.label] {
			paid[n.label] = true
			budget -= labelBytes + min(len(t.labels[n.label].Method), maxNameChars)
			if image := t.labels[n.label].Image; !paidImage[image] {
				paidImage[image] = true
				budget -= labelBytes + min(len(image), maxNameChars)
			}
		}
		if width := t.width(n.weight); budget < 0 || width < minWidth || width == 0 {
			break
		}
		kept++
	}
	var boxes []box
	var visit func(n *node)
	visit = func(n *node) {
		boxes = append(boxes, box{n.weight, n.label, n.depth})
		var rest weight
		for _, i := range n.children {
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
