package flame

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

// What things take in the file, roughly. See data.go.
const (
	stackBytes, nameBytes  = 7, 10
	partBytes, threadBytes = 5, 40
	newCalleeBytes         = 2.5 // on top of one byte, for a call that is not of its caller's last callee
	mostForLeaves          = 0.8 // of the budget
)

// draftNode is a node before the tree is put in order. Each comes after its parent.
type draftNode struct {
	parent, frame int32
	tier          view.Tier
	mixed         bool
	own           weight
}

// draft is the calls that are kept. A stack that goes on beyond them keeps its innermost frame too, under a gap that
// stands for what is between. So the first row of the reversed graph is right, however rare the stacks are.
type draft struct {
	*profile
	nodes   []draftNode
	nearest []int32 // by call
	nodeOf  []int32 // by call: of those that are kept, and of those in which a stack ends
	gapOf   []int32 // by node of a kept call; 0 for none
}

// prune returns a tree of about so many bytes at most.
func (p *profile) prune(budget int, threads threadParts) *tree {
	budget -= min(partBytes*len(threads.parts)+threadBytes*len(threads.threads), budget/2)
	stacks := 0
	for _, ofSide := range p.Stacks {
		stacks += len(ofSide)
	}
	leafBudget := stackBytes * stacks
	for _, f := range p.Frames {
		leafBudget += bytesOf(f)
	}
	forCalls := budget - min(leafBudget, int(mostForLeaves*float64(budget)))
	limit := int(float64(forCalls) / p.bytesPerCall())
	nearest, kept := p.nearestKept(limit)
	d := draft{profile: p, nearest: nearest, nodeOf: make([]int32, len(p.Calls))}
	d.nodes = append(make([]draftNode, 0, min(len(kept)+2*min(stacks, budget/stackBytes), len(p.Calls))), draftNode{frame: d.leftOutFrame()})
	for _, call := range kept {
		d.nodeOf[call] = d.add(d.nodeOf[p.Calls[call].Caller], call)
	}
	d.gapOf = make([]int32, len(d.nodes))
	d.addLeaves(budget - forCalls)
	for call, w := range p.stacks {
		d.nodes[d.nodeOf[call]].own.add(w)
	}
	threadRows := make([][]row, len(threads.threads))
	for _, part := range threads.parts {
		node := d.nodeOf[part.call()]
		if part.isBeyond() {
			node = d.gap(part.call())
		}
		threadRows[part.thread] = append(threadRows[part.thread], row{node, part.weight})
	}
	return newTree(&d, threads.threads, threadRows)
}

func bytesOf(f view.Frame) int { return nameBytes + min(len(f.Method), maxNameChars) }

func (p *profile) bytesPerCall() float64 {
	lastCallee, changes := make([]int32, len(p.Frames)+1), 0
	for _, call := range p.Calls[1:] {
		if last := &lastCallee[p.Calls[call.Caller].Frame+1]; *last != call.Frame {
			*last = call.Frame
			changes++
		}
	}
	return 1 + newCalleeBytes*float64(changes)/float64(len(p.Calls))
}

// leftOutFrame is the frame of the gaps, which follows the real ones.
func (p *profile) leftOutFrame() int32 { return int32(len(p.Frames)) }

func (d *draft) add(parent, call int32) int32 {
	tier, mixed := d.Tier(call)
	d.nodes = append(d.nodes, draftNode{parent: parent, frame: d.Calls[call].Frame, tier: tier, mixed: mixed})
	return int32(len(d.nodes) - 1)
}

// gap returns the gap under the nearest caller of a call that is kept, or under the call itself if it is.
func (d *draft) gap(call int32) int32 {
	parent := d.nodeOf[d.nearest[call]]
	if d.gapOf[parent] == 0 {
		d.gapOf[parent] = int32(len(d.nodes))
		d.nodes = append(d.nodes, draftNode{parent: parent, frame: d.leftOutFrame(), tier: view.NoTier})
	}
	return d.gapOf[parent]
}

// addLeaves gives a node to each stack that ends beyond the calls that are kept.
func (d *draft) addLeaves(budget int) {
	fits, leaves := d.leavesThatFit(budget), make(map[[2]int32]int32, min(len(d.Stacks[0]), budget/stackBytes))
	for call := range d.stacks {
		c := d.Calls[call]
		if d.nodeOf[call] != 0 {
			continue
		}
		parent := d.nodeOf[c.Caller]
		if !fits[c.Frame] || d.nearest[c.Caller] != c.Caller {
			parent = d.gap(call)
		}
		if !fits[c.Frame] {
			d.nodeOf[call] = parent
			continue
		}
		leaf, known := leaves[[2]int32{parent, c.Frame}]
		if !known {
			leaf = d.add(parent, call)
			leaves[[2]int32{parent, c.Frame}] = leaf
		} else if tier, mixed := d.Tier(call); mixed || tier != d.nodes[leaf].tier {
			d.nodes[leaf].mixed = true
		}
		d.nodeOf[call] = leaf
	}
}

// leavesThatFit says for each frame whether the stacks that end in it keep it. Those with most time of their own do.
func (d *draft) leavesThatFit(budget int) []bool {
	type cost struct {
		frame  int32
		width  float64
		leaves int
	}
	costs := make([]cost, len(d.Frames))
	for call, w := range d.stacks {
		frame := d.Calls[call].Frame
		costs[frame] = cost{frame, costs[frame].width + d.scale.width(w), costs[frame].leaves + bit(d.nearest[call] != call)}
	}
	costs = slices.DeleteFunc(costs, func(c cost) bool { return c.leaves == 0 })
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Or(cmp.Compare(b.width, a.width), cmp.Compare(a.frame, b.frame)) })
	fits := make([]bool, len(d.Frames))
	for _, c := range costs {
		budget -= stackBytes*min(c.leaves, len(d.gapOf)) + bytesOf(d.Frames[c.frame])
		fits[c.frame] = budget >= 0
	}
	return fits
}
