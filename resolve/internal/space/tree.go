package space

import "math/rand/v2"

// node is a randomized binary search tree (Martínez and Roura) of mappings that do not overlap, by address. nil is the
// empty one. A node never changes, so a new tree shares all but a path or two with the one that it was made from.
type node struct {
	*Mapping
	left, right *node
	size, files int32  // the mappings in the tree, and those with an Image
	newest      uint64 // the largest serial in the tree
}

func newNode(left *node, m *Mapping, right *node) *node {
	n := &node{m, left, right, 1, 0, m.serial}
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
	return newNode(treeOf(sorted[:middle]), sorted[middle], treeOf(sorted[middle+1:]))
}

// join puts a mapping between two trees. Each mapping is as likely as any other to be the root, so the depth stays
// logarithmic in whatever order they come.
func join(left *node, m *Mapping, right *node) *node {
	switch root := rand.IntN(left.len() + 1 + right.len()); {
	case root < left.len():
		return newNode(left.left, left.Mapping, join(left.right, m, right))
	case root > left.len():
		return newNode(join(left, m, right.left), right.Mapping, right.right)
	}
	return newNode(left, m, right)
}

// below returns what is mapped under an address.
func (n *node) below(end uint64) *node {
	switch {
	case n == nil:
		return nil
	case n.Start >= end:
		return n.left.below(end)
	case n.End > end:
		cut := *n.Mapping
		cut.End = end
		return newNode(n.left, &cut, nil)
	}
	if right := n.right.below(end); right != n.right {
		return newNode(n.left, n.Mapping, right)
	}
	return n
}

// from returns what is mapped from an address on.
func (n *node) from(start uint64) *node {
	switch {
	case n == nil:
		return nil
	case n.End <= start:
		return n.right.from(start)
	case n.Start < start:
		cut := *n.Mapping
		cut.Start, cut.Offset = start, cut.Offset+start-cut.Start
		return newNode(nil, &cut, n.right)
	}
	if left := n.left.from(start); left != n.left {
		return newNode(left, n.Mapping, n.right)
	}
	return n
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
