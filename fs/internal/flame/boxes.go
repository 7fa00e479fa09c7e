package flame

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

// The rules of folding. boxes.js gets them from here.
const (
	fewestFolded = 3   // frames; a fold takes a row itself
	chainShare   = 0.9 // in a chain, each frame has this much of the first one's width
	longestTrunk = 12  // rows of the chain that a graph starts with
	trunkShown   = 4   // its last rows, which stay when it is folded
)

type kind string

const (
	rootBox       kind = "root"
	frameBox      kind = "frame"
	restBox       kind = "rest" // neighbours that are not drawn
	recursionFold kind = "recursion"
	libraryFold   kind = "library"
	unnamedFold   kind = "unnamed"
	trunkFold     kind = "trunk"
)

// box is the nodes of one name under another box. A fold is a box that also holds some of their descendants. Its
// children are the calls that leave it, wherever they do.
type box struct {
	kind   kind
	parent *box
	name   int32
	nodes  []int32
	weight
	width  float64
	frames int     // the most that one stack has in it
	names  []int32 // all that it holds
	below  []*box  // nil until it is asked for
}

func (t *tree) rootBox() *box {
	return &box{kind: rootBox, nodes: []int32{0}, weight: t.total(0), width: 1}
}

// group makes a box for each name, the widest first. It takes the nodes over.
func (t *tree) group(parent *box, nodes []int32) []*box {
	slices.SortStableFunc(nodes, func(a, b int32) int { return int(t.nameOf(a) - t.nameOf(b)) })
	var names []int32
	for _, node := range nodes {
		if name := t.nameOf(node); len(names) == 0 || name != names[len(names)-1] {
			names = append(names, name)
		}
	}
	all, boxes := make([]box, len(names)), make([]*box, len(names))
	for i, name := range names {
		b, count := &all[i], 0
		*b = box{kind: frameBox, parent: parent, name: name, frames: 1, names: names[i : i+1 : i+1]}
		for ; count < len(nodes) && t.nameOf(nodes[count]) == name; count++ {
			b.add(t.total(nodes[count]))
		}
		b.nodes, b.width, nodes, boxes[i] = nodes[:count:count], t.scale.width(b.weight), nodes[count:], b
	}
	slices.SortFunc(boxes, func(a, b *box) int { return cmp.Or(cmp.Compare(b.width, a.width), cmp.Compare(a.name, b.name)) })
	return boxes
}

// below returns a box's children, not yet folded.
func (t *tree) below(b *box) []*box {
	if b.below == nil {
		var nodes []int32
		for _, node := range b.nodes {
			t.children(node, func(child int32) { nodes = append(nodes, child) })
		}
		b.below = t.group(b, nodes)
	}
	return b.below
}

// tier returns the one that has most of a box, and whether there are others.
func (t *tree) tier(b *box) (most view.Tier, mixed bool) {
	var widths [view.NoTier + 1]float64
	for _, node := range b.nodes {
		l := t.labels[t.nodes[node].label]
		widths[l.tier] += t.scale.width(t.total(node))
		mixed = mixed || l.mixed || l.tier != t.labels[t.nodes[b.nodes[0]].label].tier
	}
	return view.Tier(slices.Index(widths[:], slices.Max(widths[:]))), mixed
}

// folded returns what is drawn for a frame's box: itself, or the fold that starts with it.
func (t *tree) folded(b *box) *box {
	first := t.foldRun(b)
	if b.parent.kind != rootBox {
		return first
	}
	if trunk := t.chain(first, t.foldRun); len(trunk) > longestTrunk {
		return t.foldChain(trunkFold, trunk[:len(trunk)-trunkShown+1])
	}
	return first
}

func (t *tree) foldRun(b *box) *box {
	if t.repeats(b) {
		return t.foldRecursion(b)
	}
	n, kind := &t.names[b.name], libraryFold
	if n.mark == view.UnknownName {
		kind = unnamedFold
	} else if !n.library {
		return b
	}
	layer := t.layer(b)
	chain := t.chain(b, func(next *box) *box {
		if kind == unnamedFold && next.name == b.name || kind == libraryFold && t.names[next.name].library && t.layer(next) == layer && !t.repeats(next) {
			return next
		}
		return nil
	})
	if len(chain) <= fewestFolded {
		return b
	}
	return t.foldChain(kind, chain)
}

// layer is the kernel, native code or generated code. A run of library frames stays in one, so that its colour is true.
func (t *tree) layer(b *box) view.Tier {
	tier, _ := t.tier(b)
	return min(tier, view.Interpreted)
}

// repeats reports whether a box's method is among its callers.
func (t *tree) repeats(b *box) bool {
	for caller := b.parent; caller != nil && t.names[b.name].mark == ""; caller = caller.parent {
		if slices.Contains(caller.names, b.name) {
			return true
		}
	}
	return false
}

// foldRecursion folds a run of methods that are all further up the stack too. So it hides no name.
func (t *tree) foldRecursion(b *box) *box {
	seen := map[int32]bool{}
	for caller := b.parent; caller != nil; caller = caller.parent {
		for _, name := range caller.names {
			seen[name] = t.names[name].mark == ""
		}
	}
	fold := *b
	fold.kind, fold.frames = recursionFold, 0
	var exits []int32
	for inside := b.nodes; len(inside) > 0; fold.frames++ {
		var deeper []int32
		for _, node := range inside {
			t.children(node, func(child int32) {
				if seen[t.nameOf(child)] {
					deeper = append(deeper, child)
				} else {
					exits = append(exits, child)
				}
			})
		}
		inside = deeper
	}
	if fold.frames < fewestFolded {
		return b
	}
	fold.below = t.group(&fold, exits)
	return &fold
}

// chain follows the widest child while it has nearly all of the first box's width, and take makes a box of it.
func (t *tree) chain(first *box, take func(*box) *box) []*box {
	chain := []*box{first}
	for {
		below := t.below(chain[len(chain)-1])
		if len(below) == 0 || below[0].width < chainShare*first.width {
			return chain
		}
		next := take(below[0])
		if next == nil {
			return chain
		}
		chain = append(chain, next)
	}
}

// foldChain folds all of a chain but its last box, which is where the time goes or divides.
func (t *tree) foldChain(kind kind, chain []*box) *box {
	fold, last := *chain[0], len(chain)-1
	fold.kind, fold.frames, fold.names = kind, 0, nil
	exits := slices.Clone(chain[last].nodes)
	for _, b := range chain[:last] {
		fold.frames, fold.names = fold.frames+b.frames, append(fold.names, b.names...)
		for _, side := range t.below(b)[1:] {
			exits = append(exits, side.nodes...)
		}
	}
	fold.below = t.group(&fold, exits)
	return &fold
}
