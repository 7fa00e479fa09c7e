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
	rank          rank
	tier          view.Tier
	mixed         bool
}

// draft is the calls that are kept. A stack that goes on beyond them keeps its innermost frame too, under a gap that
// stands for what is between. So the first row of the reversed graph is right, however rare the stacks are.
type draft struct {
	*profile
	nodes []draftNode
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
		profile: p, nodes: make([]draftNode, 0, 1+kept+2*min(p.MostEnds, budget/stackBytes)),
		rows: make([]row, 0, p.MostEnds), rowOf: make([]int32, p.Stacks), gapOf: make([]int32, 1+kept),
	}
	leaves, ownWidths := d.addCalls(firstDropped)
	d.addLeaves(leaves, d.leavesThatFit(leaves, ownWidths, budget-forCalls))
	return newTree(d, threads.threads, d.threadRows(threads))
}

func bytesOf(f view.Frame) int { return nameBytes + min(len(f.Method), maxNameChars) }

// leftOutFrame is the frame of the gaps, which follows the real ones.
func (p *profile) leftOutFrame() int32 { return int32(len(p.Frames)) }

func (d *draft) add(n draftNode) int32 {
	d.nodes = append(d.nodes, n)
	return int32(len(d.nodes) - 1)
}

// addCalls adds the root and the calls before a rank, and a row for each stack. It also returns the width of the stacks
// that end in each frame.
func (d *draft) addCalls(firstDropped int) (leaves []leaf, ownWidths []float64) {
	leaves, ownWidths = make([]leaf, 0, d.MostEnds), make([]float64, len(d.Frames))
	path := []int32{d.add(draftNode{frame: d.leftOutFrame()})} // the nodes of the callers that are kept
	for call := range d.All {
		if call.Depth == 0 {
			continue
		}
		path = path[:min(len(path), int(call.Depth))]
		direct := len(path) == int(call.Depth)
		if direct {
			if rank := d.rankOf(call); int(rank) < firstDropped {
				path = append(path, d.add(draftNode{path[len(path)-1], call.Frame, rank, call.Tier, call.Mixed}))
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
		d.gapOf[parent] = d.add(draftNode{parent: parent, frame: d.leftOutFrame(), rank: lastRank, tier: view.NoTier})
	}
	return d.gapOf[parent]
}

// addLeaves moves each leaf's row to a node of its own if its frame fits, or else to a gap.
func (d *draft) addLeaves(leaves []leaf, fits []bool) {
	nodes := make(map[[2]int32]int32, min(len(leaves), cap(d.nodes)-len(d.nodes)))
	for _, l := range leaves {
		r := &d.rows[l.row]
		if !fits[l.frame] || !l.direct {
			r.node = d.gap(r.node)
		}
		if !fits[l.frame] {
			continue
		}
		node, known := nodes[[2]int32{r.node, l.frame}]
		if !known {
			node = d.add(draftNode{r.node, l.frame, lastRank, l.tier, l.mixed})
			nodes[[2]int32{r.node, l.frame}] = node
		} else if l.mixed || l.tier != d.nodes[node].tier {
			d.nodes[node].mixed = true
		}
		r.node = node
	}
}

// leavesThatFit says for each frame whether the stacks that end in it keep it. Those with most time of their own do.
func (d *draft) leavesThatFit(leaves []leaf, ownWidths []float64, budget int) []bool {
	counts := make([]int, len(d.Frames))
	var frames []int32
	for _, l := range leaves {
		if counts[l.frame]++; counts[l.frame] == 1 {
			frames = append(frames, l.frame)
		}
	}
	slices.SortFunc(frames, func(a, b int32) int { return cmp.Or(cmp.Compare(ownWidths[b], ownWidths[a]), cmp.Compare(a, b)) })
	fits := make([]bool, len(d.Frames))
	for _, frame := range frames {
		budget -= stackBytes*min(counts[frame], len(d.nodes)) + bytesOf(d.Frames[frame])
		fits[frame] = budget >= 0
	}
	return fits
}
