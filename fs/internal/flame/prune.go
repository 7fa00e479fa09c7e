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

// draft is the calls that are kept. A stack that goes on beyond them keeps its innermost frame too, under a gap that
// stands for what is between. So the first row of the reversed graph is right, however rare the stacks are.
type draft struct {
	*profile
	// Each node comes after its parent. Until the tree takes them over, label is a labelKey and after a rank.
	nodes []node
	rows  []row   // one for each stack
	rowOf []int32 // by the stack's number
	gapOf []int32 // by the node of a kept call; 0 for none
}

// leaf is the innermost frame of a stack that ends beyond the calls that are kept. Until it has a node, its row has that
// of its nearest caller.
type leaf struct {
	row, frame    int32
	tier          view.Tier
	mixed, direct bool // the second says that its own caller is kept
}

// prune returns a tree of about so many bytes at most.
func (p *profile) prune(budget int, threads threadSamples) *tree {
	budget -= min(partBytes*p.mostParts(len(threads.threads))+threadBytes*len(threads.threads), budget/2)
	leafBudget := stackBytes * p.MostEnds
	for _, f := range p.Frames {
		leafBudget += bytesOf(f)
	}
	forCalls := budget - min(leafBudget, int(mostForLeaves*float64(budget)))
	firstDropped, kept := p.firstDropped(int(float64(forCalls) / p.bytesPerCall))
	d := &draft{
		profile: p, nodes: make([]node, 0, 1+kept+2*min(p.MostEnds, budget/stackBytes)),
		rows: make([]row, 0, p.MostEnds), rowOf: make([]int32, p.Stacks), gapOf: make([]int32, 1+kept),
	}
	leaves, ownWidths := d.addCalls(firstDropped)
	d.addLeaves(leaves, d.leavesThatFit(leaves, ownWidths, budget-forCalls))
	threadRows := d.threadRows(threads)
	d.rowOf, d.gapOf = nil, nil
	return newTree(d, threads.threads, threadRows)
}

func bytesOf(f view.Frame) int { return nameBytes + min(len(f.Method), maxNameChars) }

// leftOutFrame is the frame of the gaps, which follows the real ones.
func (p *profile) leftOutFrame() int32 { return int32(len(p.Frames)) }

func (d *draft) add(parent int32, key labelKey, r rank) int32 {
	d.nodes = append(d.nodes, node{int32(key), parent, int32(r)})
	return int32(len(d.nodes) - 1)
}

func (d *draft) rankOfNode(node int32) int { return int(d.nodes[node].after) }

// addCalls adds the root and the calls before a rank, and a row for each stack. It also returns the width of the stacks
// that end in each frame.
func (d *draft) addCalls(firstDropped int) (leaves []leaf, ownWidths []float64) {
	leaves, ownWidths = make([]leaf, 0, d.MostEnds), make([]float64, len(d.Frames))
	path := []int32{d.add(0, 0, 0)} // the nodes of the callers that are kept
	for call := range d.All {
		if call.Depth == 0 {
			continue
		}
		path = path[:min(len(path), int(call.Depth))]
		direct := len(path) == int(call.Depth)
		if direct {
			if rank := d.rankOf(call); int(rank) < firstDropped {
				path = append(path, d.add(path[len(path)-1], keyOf(call.Frame, call.Tier, call.Mixed), rank))
			}
		}
		for _, end := range call.Ends {
			w := weightOf(int(end.View), end.Weight)
			if len(path) <= int(call.Depth) {
				leaves = append(leaves, leaf{int32(len(d.rows)), call.Frame, call.Tier, call.Mixed, direct})
			}
			d.rowOf[end.Number], d.rows = int32(len(d.rows)), append(d.rows, row{path[len(path)-1], w})
			ownWidths[call.Frame] += d.scale.width(w)
		}
	}
	return leaves, ownWidths
}

// gap returns the gap under a call that is kept.
func (d *draft) gap(parent int32) int32 {
	if d.gapOf[parent] == 0 {
		d.gapOf[parent] = d.add(parent, keyOf(d.leftOutFrame(), view.NoTier, false), lastRank)
	}
	return d.gapOf[parent]
}

// addLeaves moves each leaf's row to a node of its own if its frame fits, or else to a gap.
func (d *draft) addLeaves(leaves []leaf, fits []bool) {
	nodes := make(map[uint64]int32, min(len(leaves), cap(d.nodes)-len(d.nodes)))
	for _, l := range leaves {
		r := &d.rows[l.row]
		if !fits[l.frame] || !l.direct {
			r.node = d.gap(r.node)
		}
		if !fits[l.frame] {
			continue
		}
		call := uint64(r.node)<<32 | uint64(l.frame)
		node, known := nodes[call]
		if !known {
			node = d.add(r.node, keyOf(l.frame, l.tier, l.mixed), lastRank)
			nodes[call] = node
		} else if tier := labelKey(d.nodes[node].label).tier(); l.mixed || l.tier != tier {
			d.nodes[node].label = int32(keyOf(l.frame, tier, true))
		}
		r.node = node
	}
}

// leavesThatFit says for each frame whether the stacks that end in it keep it. Those with most time of their own do.
func (d *draft) leavesThatFit(leaves []leaf, ownWidths []float64, budget int) []bool {
	counts := make([]int32, len(d.Frames))
	var frames []int32
	for _, l := range leaves {
		if counts[l.frame]++; counts[l.frame] == 1 {
			frames = append(frames, l.frame)
		}
	}
	slices.SortFunc(frames, func(a, b int32) int { return cmp.Or(cmp.Compare(ownWidths[b], ownWidths[a]), cmp.Compare(a, b)) })
	fits := make([]bool, len(d.Frames))
	for _, frame := range frames {
		budget -= stackBytes*min(int(counts[frame]), len(d.nodes)) + bytesOf(d.Frames[frame])
		fits[frame] = budget >= 0
	}
	return fits
}
