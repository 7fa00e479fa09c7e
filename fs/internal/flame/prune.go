package flame

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

// What things take in the file, roughly. See data.go.
const (
	stackBytes, nameBytes = 7, 10
	newCalleeBytes        = 2.5 // on top of one byte, for a call that is not of its caller's last callee
	mostForLeaves         = 0.8 // of the budget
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
	leafBudget := 0
	for _, stacks := range p.Stacks {
		leafBudget += stackBytes * len(stacks)
	}
	for _, f := range p.Frames {
		leafBudget += bytesOf(f)
	}
	forCalls := budget - min(leafBudget, int(mostForLeaves*float64(budget)))
	limit := int(float64(forCalls) / p.bytesPerCall())
	d := draft{profile: p, nearest: p.nearestKept(limit, nil), nodeOf: make([]int32, len(p.Calls))}
	d.nodes = append(make([]draftNode, 0, min(limit, len(p.Calls))+len(p.Stacks[0])), draftNode{frame: d.leftOutFrame()})
	for call := int32(1); int(call) < len(p.Calls); call++ {
		if d.nearest[call] == call {
			d.nodeOf[call] = d.add(d.nodeOf[p.Calls[call].Caller], call)
		}
	}
	d.gapOf = make([]int32, len(d.nodes))
	d.addLeaves(budget - forCalls)
	for call, w := range p.stacks {
		d.nodes[d.nodeOf[call]].own.add(w)
	}
	threadRows := make([][]row, len(threads.threads))
	for _, part := range threads.parts {
		node := d.nodeOf[part.call]
		if part.beyond {
			node = d.gap(part.call)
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

// addLeaves gives a node to each stack that ends beyond the calls that are kept. If not all of their innermost frames
// fit, the stacks of those with the least time of their own end in the gap.
func (d *draft) addLeaves(budget int) {
	type frameCost struct {
		frame int32
		width float64
		bytes int
	}
	costs, leaves := make([]frameCost, len(d.Frames)), make(map[[2]int32]int32, len(d.Stacks[0]))
	for call, w := range d.stacks {
		c := d.Calls[call]
		if costs[c.Frame].width += d.scale.width(w); d.nodeOf[call] != 0 {
			continue
		}
		parent := d.nodeOf[c.Caller]
		if d.nearest[c.Caller] != c.Caller {
			parent = d.gap(call)
		}
		leaf, known := leaves[[2]int32{parent, c.Frame}]
		if !known {
			leaf = d.add(parent, call)
			leaves[[2]int32{parent, c.Frame}] = leaf
			costs[c.Frame].bytes += stackBytes
		} else if tier, mixed := d.Tier(call); mixed || tier != d.nodes[leaf].tier {
			d.nodes[leaf].mixed = true
		}
		d.nodeOf[call] = leaf
	}
	for frame := range costs {
		costs[frame].frame = int32(frame)
	}
	slices.SortFunc(costs, func(a, b frameCost) int { return cmp.Or(cmp.Compare(b.width, a.width), cmp.Compare(a.frame, b.frame)) })
	dropped := make([]bool, len(d.Frames))
	for _, cost := range costs {
		if cost.bytes > 0 {
			budget -= cost.bytes + bytesOf(d.Frames[cost.frame])
			dropped[cost.frame] = budget < 0
		}
	}
	for call := range d.stacks {
		if d.nearest[call] != call && dropped[d.Calls[call].Frame] {
			d.nodeOf[call] = d.gap(call)
		}
	}
}
