package view

import "github.com/proffs/proffs/collector/internal/store"

// preorderNode is a node of the stack trie in preorder, where its descendants follow it directly.
type preorderNode struct {
	site  site
	end   uint32        // the position after its last descendant
	stack store.StackID // the stack that ends here, plus one
}

// rootSlots is the number of roots. Their ids are the largest, so adding it wraps them round to the first slots.
const rootSlots = 1<<32 - int64(store.OtherRoot)

func slotOf(id store.NodeID) uint32 { return uint32(id) + uint32(rootSlots) }

// preorder lays out the nodes of these stacks, those under OtherRoot first, and returns the number of those too.
// It takes passes over arrays, which are far quicker than following each stack's links.
func (q *query) preorder(stacks *tally[store.StackID]) (preorder []preorderNode, underOther uint32) {
	// A slot holds the size of a node's subtree, and later the position before which its next child goes.
	slots := make([]uint32, int(rootSlots)+q.Nodes.Len())
	for _, stack := range stacks.order {
		slots[slotOf(q.Stacks.At(stack).Node)] = 1
	}
	for id := store.NodeID(q.Nodes.Len()) - 1; !id.IsRoot(); id-- {
		if size := slots[slotOf(id)]; size > 0 {
			parent := &slots[slotOf(q.Nodes.At(id).Parent)]
			*parent = max(*parent, 1) + size
		}
	}
	var end uint32
	f := q.frames()
	for root, size := range slots[:rootSlots] {
		end += max(size, 1) - 1
		slots[root] = end
	}
	preorder, underOther = make([]preorderNode, end), slots[slotOf(store.OtherRoot)]
	for id := range store.NodeID(q.Nodes.Len()) {
		if size := slots[slotOf(id)]; size > 0 {
			node := q.Nodes.At(id)
			parent := &slots[slotOf(node.Parent)]
			end := *parent
			preorder[end-size] = preorderNode{site: f.site(node.Location), end: end}
			*parent, slots[slotOf(id)] = end-size, end
		}
	}
	for _, stack := range stacks.order {
		b := &preorder[slots[slotOf(q.Stacks.At(stack).Node)]-1]
		if b.stack == 0 {
			b.stack = stack + 1
		} else { // a session may list a stack twice
			stacks.weights[b.stack-1].add(stacks.weights[stack])
		}
	}
	return preorder, underOther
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
	methods := make([]methodWeights, f.methodCount())
	if q.sparse {
		q.weighByWalking(methods)
		return methods
	}
	stacks := q.byStack()
	preorder, underOther := q.preorder(stacks)
	// A subtree's weight is the running sum at its end minus that at its start.
	type subtree struct {
		method store.MethodID
		end    uint32
	}
	var (
		open   = []subtree{{}} // the first never closes
		passed Weight
	)
	enter := func(code frameCode, at, end uint32) {
		if m := &methods[code.method()]; m.openUntil <= at {
			m.openUntil, m.total = end, Weight{m.total.Samples - passed.Samples, m.total.Value - passed.Value}
			open = append(open, subtree{code.method(), end})
		}
	}
	if underOther > 0 {
		enter(f.other, 0, underOther)
	}
	for i := range preorder {
		at, b := uint32(i), &preorder[i]
		enter(b.site.innermost, at, b.end)
		if b.site.outer != 0 {
			for _, code := range f.outer(b.site) {
				enter(code, at, b.end)
			}
		}
		if b.stack == 0 {
			continue // every subtree ends with a stack
		}
		methods[b.site.innermost.method()].self.add(stacks.weights[b.stack-1])
		passed.add(stacks.weights[b.stack-1])
		for ; open[len(open)-1].end == at+1; open = open[:len(open)-1] {
			methods[open[len(open)-1].method].total.add(passed)
		}
	}
	return methods
}

// weighByWalking is weighMethods for a few rows. A method's openUntil is the number of the last row that had it.
func (q *query) weighByWalking(methods []methodWeights) {
	var (
		codes []frameCode
		rows  uint32
	)
	f := q.frames()
	q.scan(func(row *store.Row, _ bool) {
		codes, rows = f.walk(row.Stack, codes), rows+1
		methods[codes[0].method()].self.add(weightOf(row))
		for _, code := range codes {
			if m := &methods[code.method()]; m.openUntil != rows && code != f.truncated { // that mark is no method
				m.openUntil = rows
				m.total.add(weightOf(row))
			}
		}
	})
}
