package space

import "math/rand/v2"

// node is a randomized binary search tree (Martínez and Roura) of mappings that do not overlap, by address. nil is the
// empty one. A frozen node never changes, so a new tree shares all but a path or two with the one that it was made from.
type node struct {
	*Mapping
	left, right *node
	size, files int32  // the mappings in the tree, and those with an Image
	newest      uint64 // the largest serial in the tree
}

func (n *node) set(left *node, m *Mapping, right *node) *node {
	*n = node{m, left, right, 1, 0, m.serial}
	if m.Image != nil {
		n.files = 1
	}
	for _, child := range [...]*node{left, right} {
		if child != nil {
			n.size, n.files, n.newest = n.size+child.size, n.files+child.files, max(n.newest, child.newest)
		}
	}
	return n
}

// rebuild returns a node in the place of an old one: that itself, unless it is frozen.
func (e *Editor) rebuild(old, left *node, m *Mapping, right *node) *node {
	if old.newest <= e.frozen {
		old = new(node)
	}
	return old.set(left, m, right)
}

func (n *node) len() int {
	if n == nil {
		return 0
	}
	return int(n.size)
}

func (n *node) newestSerial() uint64 {
	if n == nil {
		return 0
	}
	return n.newest
}

// treeOf takes mappings in order of address.
func treeOf(sorted []*Mapping) *node {
	if len(sorted) == 0 {
		return nil
	}
	middle := len(sorted) / 2
	return new(node).set(treeOf(sorted[:middle]), sorted[middle], treeOf(sorted[middle+1:]))
}

// join puts a mapping between two trees. Each mapping is as likely as any other to be the root, so the depth stays
// logarithmic in whatever order they come.
func (e *Editor) join(left *node, m *Mapping, right *node) *node {
	switch root := rand.IntN(left.len() + 1 + right.len()); {
	case root < left.len():
		return e.rebuild(left, left.left, left.Mapping, e.join(left.right, m, right))
	case root > left.len():
		return e.rebuild(right, e.join(left, m, right.left), right.Mapping, right.right)
	}
	return new(node).set(left, m, right)
}

// split returns what is mapped under a range, and what above it.
func (e *Editor) split(n *node, start, end uint64) (below, above *node) {
	switch {
	case n == nil:
		return nil, nil
	case n.End <= start:
		below, above = e.split(n.right, start, end)
		return e.rebuild(n, n.left, n.Mapping, below), above
	case n.Start >= end:
		below, above = e.split(n.left, start, end)
		return below, e.rebuild(n, above, n.Mapping, n.right)
	}
	if cut := *n.Mapping; n.Start < start {
		cut.End = start
		below = new(node).set(n.left, new(cut), nil)
	} else {
		below, _ = e.split(n.left, start, end)
	}
	if cut := *n.Mapping; n.End > end {
		cut.Start, cut.Offset = end, cut.Offset+end-cut.Start
		above = new(node).set(nil, new(cut), n.right)
	} else {
		_, above = e.split(n.right, start, end)
	}
	return below, above
}

// visit yields, by address, the mappings that overlap a range and have a serial above after. It returns false once yield has.
func (n *node) visit(start, end, after uint64, yield func(*Mapping) bool) bool {
	if n.newestSerial() <= after {
		return true
	}
	return (n.Start <= start || n.left.visit(start, end, after, yield)) &&
		(n.End <= start || n.Start >= end || n.serial <= after || yield(n.Mapping)) &&
		(n.End >= end || n.right.visit(start, end, after, yield))
}
