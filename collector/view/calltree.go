package view

import (
	"math/bits"
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// CallTree is the stacks of some views, merged from the outermost frame inwards. It takes a few bytes a call, where
// the stacks themselves would take far more.
type CallTree struct {
	Frames []Frame
	Calls  []Call       // each after its caller; the first is the root, which has neither caller nor frame
	Stacks [][]StackEnd // by view
}

// Call is a frame under one list of callers. It holds positions in its tree's Calls and Frames.
type Call struct{ Caller, Frame int32 }

// StackEnd is some samples that were taken in a call. A call may have several.
type StackEnd struct {
	Weight
	Call int32
}

// CallTree returns the stacks of v, and then those of the others. Frames are told apart by what relabel makes of them,
// or as they are if it is nil.
func (v View) CallTree(relabel func(Frame) Frame, others ...View) CallTree {
	tree, _ := v.callTree(relabel, others)
	return tree
}

func (v View) callTree(relabel func(Frame) Frame, others []View) (CallTree, []treeSource) {
	b := treeBuilder{CallTree: CallTree{Calls: []Call{{-1, -1}}}, relabel: relabel, frameAt: make(map[Frame]int32)}
	var sources []treeSource
	for _, v := range append([]View{v}, others...) {
		sources = append(sources, b.add(v.query()))
	}
	return b.CallTree, sources
}

// treeSource says what became of one view's tables in a tree.
type treeSource struct {
	*query
	stacks  *tally[store.StackID]
	callOf  []int32 // by node; 0 if the view lacks it
	frameOf []int32 // by code, plus one
}

type treeBuilder struct {
	CallTree
	relabel func(Frame) Frame
	frameAt map[Frame]int32
	// branches is a hash table of the calls that do not come straight after their callers, as most do. 0 is free.
	branches    []int32
	branchCount int
}

func (b *treeBuilder) add(q *query) treeSource {
	f, stacks := q.frames(), q.byStack()
	callOf, calls := q.markNodes(stacks)
	b.Calls = slices.Grow(b.Calls, calls)
	b.reserveBranches(b.branchCount + len(stacks.order))
	frameOf := make([]int32, f.methodCount()<<tierBits)
	enter := func(caller int32, code frameCode) int32 {
		if frameOf[code] == 0 {
			image, method := f.names(code.method())
			frameOf[code] = b.frame(Frame{method, image, code.tier()}) + 1
		}
		return b.call(Call{caller, frameOf[code] - 1})
	}
	for id := range store.NodeID(len(callOf)) {
		if callOf[id] == 0 {
			continue
		}
		node := q.Nodes.At(id)
		s := f.site(node.Location)
		var at int32
		switch node.Parent {
		case store.WholeRoot:
		case store.TruncatedRoot:
			at = enter(0, f.truncated)
		case store.OtherRoot:
			at = enter(0, f.other)
		default:
			if at = callOf[node.Parent]; s.innermost == f.kernel && f.site(q.Nodes.At(node.Parent).Location).innermost == f.kernel {
				callOf[id] = at
				continue
			}
		}
		for _, code := range slices.Backward(f.outer(s)) {
			at = enter(at, code)
		}
		callOf[id] = enter(at, s.innermost)
	}
	ends := make([]StackEnd, 0, len(stacks.order))
	for stack, weight := range stacks.all {
		ends = append(ends, StackEnd{weight, callOf[q.Stacks.At(stack).Node]})
	}
	b.Stacks = append(b.Stacks, ends)
	return treeSource{q, stacks, callOf, frameOf}
}

// markNodes sets the nodes of these stacks to 1, and returns the most calls that they can make.
func (q *query) markNodes(stacks *tally[store.StackID]) (marks []int32, calls int) {
	f := q.frames()
	marks = make([]int32, q.Nodes.Len())
	for _, stack := range stacks.order {
		marks[q.Stacks.At(stack).Node] = 1
	}
	for id := store.NodeID(len(marks)) - 1; !id.IsRoot(); id-- {
		if marks[id] != 0 {
			node := q.Nodes.At(id)
			if !node.Parent.IsRoot() {
				marks[node.Parent] = 1
			}
			calls += 1 + len(f.outer(f.site(node.Location)))
		}
	}
	return marks, calls + markers
}

func (b *treeBuilder) frame(frame Frame) int32 {
	if b.relabel != nil {
		frame = b.relabel(frame)
	}
	at, known := b.frameAt[frame]
	if !known {
		at = int32(len(b.Frames))
		b.frameAt[frame], b.Frames = at, append(b.Frames, frame)
	}
	return at
}

func (b *treeBuilder) call(c Call) int32 {
	next := int32(len(b.Calls))
	if c.Caller+1 < next {
		if b.Calls[c.Caller+1] == c {
			return c.Caller + 1
		}
		b.reserveBranches(b.branchCount + 1)
		slot := b.branch(c)
		if *slot != 0 {
			return *slot
		}
		*slot = next
		b.branchCount++
	}
	b.Calls = append(b.Calls, c)
	return next
}

// branch returns the slot that holds a call, or the free one that would.
func (b *treeBuilder) branch(c Call) *int32 {
	for i := store.Mix(uint64(c.Caller)<<32, uint64(c.Frame)); ; i++ {
		if slot := &b.branches[i&uint64(len(b.branches)-1)]; *slot == 0 || b.Calls[*slot] == c {
			return slot
		}
	}
}

func (b *treeBuilder) reserveBranches(n int) {
	if 2*n <= len(b.branches) {
		return
	}
	old := b.branches
	b.branches = make([]int32, 1<<bits.Len(uint(2*n)))
	for _, at := range old {
		if at != 0 {
			*b.branch(b.Calls[at]) = at
		}
	}
}
