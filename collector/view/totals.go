package view

import "github.com/proffs/proffs/collector/internal/store"

// branch is a node of the stack trie, in an order in which its descendants follow it directly.
type branch struct {
	location store.LocationID
	end      uint32        // the position after its last descendant
	stack    store.StackID // the stack that ends here, plus one
}

// rootSlots is the number of roots. Their ids are the largest, so adding it wraps them round to the first slots.
const rootSlots = 1<<32 - int64(store.OtherRoot)

func slotOf(id store.NodeID) uint32 { return uint32(id) + uint32(rootSlots) }

// branches lays out the nodes of these stacks, those under OtherRoot first, and returns the number of those too.
// It takes passes over arrays, which are far quicker than following each stack's links.
func (q *query) branches(stacks *tally[store.StackID]) (branches []branch, underOther uint32) {
	// A slot holds the size of a node's subtree, and later the position before which its next child goes.
	slots := make([]uint32, int(rootSlots)+q.Nodes.Len())
	for _, stack := range stacks.order {
		slots[slotOf(q.Snapshot.Stacks.At(stack).Node)] = 1
	}
	for id := store.NodeID(q.Nodes.Len()) - 1; !id.IsRoot(); id-- {
		if size := slots[slotOf(id)]; size > 0 {
			parent := &slots[slotOf(q.Nodes.At(id).Parent)]
			*parent = max(*parent, 1) + size
		}
	}
	var end uint32
	for root, size := range slots[:rootSlots] {
		end += max(size, 1) - 1
		slots[root] = end
	}
	branches, underOther = make([]branch, end), slots[slotOf(store.OtherRoot)]
	for id := range store.NodeID(q.Nodes.Len()) {
		if size := slots[slotOf(id)]; size > 0 {
			node := q.Nodes.At(id)
			parent := &slots[slotOf(node.Parent)]
			end := *parent
			branches[end-size] = branch{location: node.Location, end: end}
			*parent, slots[slotOf(id)] = end-size, end
		}
	}
	for _, stack := range stacks.order {
		b := &branches[slots[slotOf(q.Snapshot.Stacks.At(stack).Node)]-1]
		if b.stack == 0 {
			b.stack = stack + 1
		} else { // a session may list a stack twice
			stacks.weights[b.stack-1].add(stacks.weights[stack])
		}
	}
	return branches, underOther
}

// methodWeights is what Methods needs to know of one method.
type methodWeights struct {
	self, total Weight
	openUntil   uint32 // the end of the latest subtree that counts towards total; 0 if there was none
}

// weighMethods returns the weights by method id. A method's total is the weight of the subtrees below its outermost
// occurrences, so a recursive call adds nothing.
func (q *query) weighMethods() []methodWeights {
	f := q.frames()
	stacks := q.byStack()
	branches, underOther := q.branches(stacks)
	methods := make([]methodWeights, f.methodCount())
	type subtree struct {
		method *methodWeights
		end    uint32
		before Weight
	}
	var (
		open   []subtree
		passed Weight
	)
	enter := func(code frameCode, at, end uint32) {
		if m := &methods[code.method()]; m.openUntil <= at && at < end {
			m.openUntil = end
			open = append(open, subtree{m, end, passed})
		}
	}
	enter(f.other, 0, underOther)
	for i, b := range branches {
		at, s := uint32(i), f.site(b.location)
		enter(s.innermost, at, b.end)
		for _, code := range f.outer(s) {
			enter(code, at, b.end)
		}
		if b.stack != 0 {
			methods[s.innermost.method()].self.add(stacks.weights[b.stack-1])
			passed.add(stacks.weights[b.stack-1])
		}
		for ; len(open) > 0 && open[len(open)-1].end == at+1; open = open[:len(open)-1] {
			last := open[len(open)-1]
			last.method.total.add(Weight{passed.Samples - last.before.Samples, passed.Value - last.before.Value})
		}
	}
	return methods
}
