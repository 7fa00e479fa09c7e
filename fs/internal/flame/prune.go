package flame

import (
	"cmp"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

// maxNodes is more than fit in scriptBudget, however short the names.
const maxNodes = scriptBudget/boxBytes + 1

// drawPriority is the order in which frames are kept: the widest first, and of equally wide ones the outermost.
type drawPriority struct {
	width float64
	depth int32
}

func (p drawPriority) compare(other drawPriority) int {
	if p.width != other.width {
		return cmp.Compare(other.width, p.width)
	}
	return cmp.Compare(p.depth, other.depth)
}

// buildNodes makes nodes of only the calls that could be drawn. The weight of the others goes to their callers' pruned.
func (t *tree) buildNodes(calls view.CallTree, rates *Rates) {
	values, depths := make([][]uint64, len(calls.Stacks)), make([]int32, len(calls.Calls))
	for side, stacks := range calls.Stacks {
		values[side] = make([]uint64, len(calls.Calls))
		for _, stack := range stacks {
			values[side][stack.Call] += stack.Value
		}
		for i := len(calls.Calls) - 1; i > 0; i-- {
			values[side][calls.Calls[i].Caller] += values[side][i]
		}
	}
	weightOf := func(call int) weight {
		if t.differential {
			return weight{value: values[0][call], base: values[1][call]}
		}
		return weight{value: values[0][call]}
	}
	t.total = weightOf(0)
	t.scale = newScale(t.total, rates)
	for i := 1; i < len(depths); i++ {
		depths[i] = depths[calls.Calls[i].Caller] + 1
	}
	priorityOf := func(call int) drawPriority { return drawPriority{t.width(weightOf(call)), depths[call]} }
	least, count := lowestDrawn(len(calls.Calls), priorityOf)

	// nodeOf overwrites depths in place. A pruned call gets ^node of its nearest caller that has one.
	nodeOf := depths
	t.nodes = append(make([]node, 0, count), node{weight: t.total})
	for i := 1; i < len(nodeOf); i++ {
		switch parent := nodeOf[calls.Calls[i].Caller]; {
		case parent < 0:
			nodeOf[i] = parent
		case priorityOf(i).compare(least) > 0:
			nodeOf[i] = ^parent
			t.nodes[parent].pruned = t.nodes[parent].pruned.plus(weightOf(i))
		default:
			t.nodes = append(t.nodes, node{weight: weightOf(i), label: firstCodeLabel + calls.Calls[i].Frame, depth: depths[i], parent: parent})
			nodeOf[i] = int32(len(t.nodes) - 1)
		}
	}
	for _, stack := range calls.Stacks[0] {
		at := nodeOf[stack.Call]
		if at < 0 {
			at = ^at
			t.nodes[at].pruned.samples += stack.Samples
		}
		t.nodes[at].samples += stack.Samples
	}
	for i := len(t.nodes) - 1; i > 0; i-- {
		t.nodes[t.nodes[i].parent].samples += t.nodes[i].samples
	}
}

// lowestDrawn returns the priority of the last of maxNodes calls, and how many calls have at least that.
func lowestDrawn(calls int, of func(call int) drawPriority) (least drawPriority, count int) {
	best, full := make([]drawPriority, 0, min(calls, 2*maxNodes)), false
	trim := func() {
		slices.SortFunc(best, drawPriority.compare)
		best = best[:min(len(best), maxNodes)]
		least, full = best[len(best)-1], true
	}
	for call := range calls {
		if p := of(call); !full || p.compare(least) < 0 {
			if best = append(best, p); len(best) == 2*maxNodes {
				trim()
			}
		}
	}
	trim()
	for call := range calls {
		if of(call).compare(least) <= 0 {
			count++
		}
	}
	return least, count
}
