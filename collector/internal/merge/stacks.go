package merge

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// How the counts that keep other things compare with the one that keeps a whole stack.
const (
	callerCost   = 4  // an outer frame needs so many times as many samples
	lineCost     = 4  // as does the address and line of an innermost one
	processCost  = 4  // and a process, which otherwise merges into its program
	leafFavour   = 4  // an innermost frame with its inlined callers needs so many times fewer, as does a program
	methodFavour = 32 // and its method alone so many times fewer again
)

// An outer frame with one in so many of all samples under it is left out only above a rare method, and so keeps most of its total.
const trunkShare = 16

// stackFolder groups rare stacks that end alike, and keeps the callers that a group has in common: main;run;[other];parse. So
// a method keeps its own samples, and the outer methods most of their totals.
type stackFolder struct {
	from    *store.Tables
	samples uint64
	counts  []uint64 // by stack

	// outline is the same stacks by method, with no address or line. Far more of them share their callers.
	outline  *Merger
	source   *Source
	callers  []store.NodeID // in outline, by stack
	subtrees []subtree      // by node of outline
	leaves   []leaf         // by location
	// The samples whose innermost frame is a location of outline, in each of the three forms of a leaf.
	exact, inlined, bare map[store.LocationID]uint64
}

// subtree is a node and its descendants, which in preorder have the positions from first up to end.
type subtree struct {
	samples    uint64
	first, end uint32
	outermost  store.NodeID // of the node and its callers
}

// leaf is the locations in outline that an innermost frame may become.
type leaf struct {
	exact, inlined, bare store.LocationID
	sampled              bool // or only inlined is set
}

func newStackFolder(t *store.Tables) *stackFolder {
	f := &stackFolder{
		from: t, counts: make([]uint64, t.Stacks.Len()), outline: New(), callers: make([]store.NodeID, t.Stacks.Len()),
		leaves: make([]leaf, t.Locations.Len()),
		exact:  map[store.LocationID]uint64{}, inlined: map[store.LocationID]uint64{}, bare: map[store.LocationID]uint64{},
	}
	f.source = f.outline.From(t)
	for row := range t.History.From(0) {
		f.counts[row.Stack] += row.Count()
		f.samples += row.Count()
	}
	for id := range store.LocationID(len(f.leaves)) {
		f.leaves[id].inlined = f.withoutLines(id, store.MaxInline)
	}
	nodes := make([]store.NodeID, t.Nodes.Len())
	outlineOf := func(id store.NodeID) store.NodeID {
		if id.IsRoot() {
			return id
		}
		return nodes[id]
	}
	for id := range store.NodeID(len(nodes)) {
		node := t.Nodes.At(id)
		nodes[id] = f.outline.node(outlineOf(node.Parent), f.leaves[node.Location].inlined)
	}
	f.subtrees = make([]subtree, f.outline.Tables.Nodes.Len())
	for stack, samples := range f.counts {
		node := t.Nodes.At(t.Stacks.At(store.StackID(stack)).Node)
		if f.callers[stack] = outlineOf(node.Parent); !f.callers[stack].IsRoot() {
			f.subtrees[f.callers[stack]].samples += samples
		}
		l := &f.leaves[node.Location]
		if !l.sampled {
			l.sampled, l.exact, l.bare = true, f.source.location(node.Location), f.withoutLines(node.Location, 1)
		}
		f.exact[l.exact] += samples
		f.inlined[l.inlined] += samples
		f.bare[l.bare] += samples
	}
	f.measureSubtrees()
	return f
}

// withoutLines returns a location of outline that has only the methods of so many of the innermost frames.
func (f *stackFolder) withoutLines(old store.LocationID, frames int) store.LocationID {
	s, l := f.source, f.from.Locations.At(old)
	if l.Tier == store.NoTier || l.Detail == store.TierOnly { // a marker
		return s.location(old)
	}
	none := f.outline.text("")
	kept := s.frames[:0]
	for id := l.First; id <= l.Physical() && len(kept) < frames; id++ {
		frame := f.from.Frames.At(id)
		// The file tells own/ whose code it is.
		kept = append(kept, store.FrameEntry{Method: s.method(frame.Method), File: s.text(frame.File)})
	}
	if s.frames = kept; frames > 1 {
		kept[len(kept)-1].Function = s.function(f.from.Frames.At(l.Physical()).Function)
	}
	return f.outline.location(store.LocationEntry{BuildID: none, Hint: s.text(l.Hint), Tier: l.Tier, Detail: store.MethodOnly}, kept)
}

func (f *stackFolder) measureSubtrees() {
	nodes := &f.outline.Tables.Nodes
	for id := store.NodeID(nodes.Len()) - 1; !id.IsRoot(); id-- { // end is the size for now
		s := &f.subtrees[id]
		s.end++
		if parent := nodes.At(id).Parent; !parent.IsRoot() {
			f.subtrees[parent].samples += s.samples
			f.subtrees[parent].end += s.end
		}
	}
	var roots uint32
	next := make([]uint32, nodes.Len()) // the position of a node's next child
	for id := range store.NodeID(nodes.Len()) {
		at, s := &roots, &f.subtrees[id]
		if s.outermost = id; !nodes.At(id).Parent.IsRoot() {
			parent := nodes.At(id).Parent
			at, s.outermost = &next[parent], f.subtrees[parent].outermost
		}
		s.first, s.end = *at, *at+s.end
		*at, next[id] = s.end, s.first+1
	}
}

// rareStack is a stack on its way into a group.
type rareStack struct {
	leaf     store.LocationID
	trunk    store.NodeID // the innermost caller that it must keep
	position uint32       // of its caller
	stack    store.StackID
}

// group is what some rare stacks become.
type group struct {
	caller store.NodeID // that all of them are under
	direct bool         // it calls the leaf in all of them
	leaf   store.LocationID
}

// below returns what each stack becomes, in the merger of a source, if fewer samples than these are rare.
func (f *stackFolder) below(rare uint64, s *Source) func(store.StackID) store.StackID {
	groups := f.groups(rare)
	m := s.into
	outline := m.sourceOf(&f.outline.Tables, len(f.counts))
	return func(old store.StackID) store.StackID {
		if id, ok := s.stacks.get(old); ok {
			return id
		} else if f.counts[old] >= rare || rare == 1 {
			return s.stack(old)
		}
		g := groups[old]
		at, leaf := outline.node(g.caller), outline.location(g.leaf)
		isOther := func(l store.LocationID) bool { return m.Tables.Locations.At(l).Detail == store.TierOnly }
		switch {
		case g.direct, isOther(leaf) && at != store.OtherRoot:
		case at == store.WholeRoot, at == store.OtherRoot:
			at = store.OtherRoot
		case at == store.TruncatedRoot, !isOther(m.Tables.Nodes.At(at).Location):
			at = m.node(at, m.other(store.NoTier))
		}
		if isOther(leaf) { // one [other] says it all
			if at == store.OtherRoot {
				at = store.WholeRoot
			} else if !at.IsRoot() && isOther(m.Tables.Nodes.At(at).Location) {
				at = m.Tables.Nodes.At(at).Parent
			}
		}
		return s.stacks.set(old, m.stack(m.node(at, leaf)))
	}
}

// groups returns the group of each rare stack. Those with one leaf are taken in the order of their callers, until they have
// enough samples together.
func (f *stackFolder) groups(rare uint64) []group {
	groups := make([]group, len(f.counts))
	trunks, common := f.innermostWith(max(f.samples/trunkShare, callerCost*rare)), f.innermostWith(callerCost*rare)
	var stacks []rareStack
	for id, samples := range f.counts {
		if stack := store.StackID(id); samples < rare {
			r := rareStack{stack: stack, trunk: trunks(f.callers[stack])}
			if f.bare[f.leaves[f.from.Leaf(stack)].bare] < rare { // a row for each trunk would crowd out its name
				r.trunk = f.outermost(r.trunk)
			}
			r.leaf, groups[stack].direct = f.leafOf(stack, rare)
			if caller := f.callers[stack]; !caller.IsRoot() {
				r.position = f.subtrees[caller].first + 1
			}
			stacks = append(stacks, r)
		}
	}
	slices.SortFunc(stacks, func(a, b rareStack) int {
		if order := cmp.Compare(uint64(a.leaf)<<32|uint64(a.trunk), uint64(b.leaf)<<32|uint64(b.trunk)); order != 0 {
			return order
		}
		return cmp.Compare(a.position, b.position)
	})
	for len(stacks) > 0 {
		first := stacks[0]
		g, n := group{common(f.callers[first.stack]), true, first.leaf}, 0
		for samples := uint64(0); n < len(stacks) && stacks[n].leaf == first.leaf && stacks[n].trunk == first.trunk && samples < rare; n++ {
			samples += f.counts[stacks[n].stack]
			g.caller = f.above(g.caller, f.callers[stacks[n].stack])
		}
		for _, r := range stacks[:n] {
			g.direct = g.direct && groups[r.stack].direct && f.callers[r.stack] == g.caller
		}
		for _, r := range stacks[:n] {
			groups[r.stack] = g
		}
		stacks = stacks[n:]
	}
	return groups
}

// leafOf returns as much of a stack's innermost location as is common enough, and whether that has all its frames.
func (f *stackFolder) leafOf(stack store.StackID, rare uint64) (id store.LocationID, whole bool) {
	old := f.from.Leaf(stack)
	switch l, entry := f.leaves[old], f.from.Locations.At(old); {
	case f.exact[l.exact] >= lineCost*rare, entry.Tier == store.NoTier:
		return l.exact, true
	case f.inlined[l.inlined] >= rare/leafFavour:
		return l.inlined, true
	case f.bare[l.bare] >= rare/leafFavour/methodFavour:
		return l.bare, entry.Frames == 1
	default:
		return f.outline.other(entry.Tier), false
	}
}

// innermostWith returns a function that gives the innermost of a node and its callers with so many samples under it, or its root.
func (f *stackFolder) innermostWith(samples uint64) func(store.NodeID) store.NodeID {
	found := make([]store.NodeID, len(f.subtrees))
	of := func(id store.NodeID) store.NodeID {
		if id.IsRoot() {
			return id
		}
		return found[id]
	}
	for id := range store.NodeID(len(found)) {
		if found[id] = id; f.subtrees[id].samples < samples {
			found[id] = of(f.outline.Tables.Nodes.At(id).Parent)
		}
	}
	return of
}

func (f *stackFolder) outermost(id store.NodeID) store.NodeID {
	if id.IsRoot() {
		return id
	}
	return f.subtrees[id].outermost
}

// above returns the innermost of a node and its callers that another node of the same root is under.
func (f *stackFolder) above(id, other store.NodeID) store.NodeID {
	for ; !id.IsRoot(); id = f.outline.Tables.Nodes.At(id).Parent {
		if s := f.subtrees[id]; !other.IsRoot() && s.first <= f.subtrees[other].first && f.subtrees[other].first < s.end {
			break
		}
	}
	return id
}
