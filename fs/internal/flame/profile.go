package flame

import (
	"math"
	"path"

	"github.com/proffs/proffs/collector/view"
)

// weight is some samples. Those of the base count only in base, which is their value.
type weight struct{ samples, value, base uint64 }

func (w *weight) add(more weight) {
	w.samples += more.samples
	w.value += more.value
	w.base += more.base
}

// weightOf is for the samples of the view, which is side 0, or of its base.
func weightOf(side int, w view.Weight) weight {
	if side == 0 {
		return weight{samples: w.Samples, value: w.Value}
	}
	return weight{base: w.Value}
}

// profile is all the calls of a graph, ranked by how much each deserves a place in the file.
type profile struct {
	view.DetailedCallTree
	total       weight
	baseSamples uint64
	scale       scale
	ranks       []rank // by call
	ofRank      []int  // how many calls have each
}

// byImage makes one frame of a method's tiers, which would otherwise split its callees among them.
func byImage(f view.Frame) view.Frame { return view.Frame{Method: f.Method, Image: f.Image} }

// byName is for a graph with a base, as a binary's path changes between runs.
func byName(f view.Frame) view.Frame {
	if f.Method == view.UnknownName {
		return view.Frame{Method: f.Method, Image: path.Base(f.Image)}
	}
	return view.Frame{Method: f.Method}
}

func newProfile(g Graph) *profile {
	p := &profile{}
	if g.Base == nil {
		p.DetailedCallTree = g.View.DetailedCallTree(byImage)
	} else {
		p.DetailedCallTree = g.View.DetailedCallTree(byName, g.Base.View)
	}
	for side, stacks := range p.Stacks {
		for _, stack := range stacks {
			if p.total.add(weightOf(side, stack.Weight)); side > 0 {
				p.baseSamples += stack.Samples
			}
		}
	}
	p.scale = newScale(g, p.total)
	p.rankCalls()
	return p
}

// stacks yields the call in which each stack ends, on both sides.
func (p *profile) stacks(yield func(call int32, w weight) bool) {
	for side, stacks := range p.Stacks {
		for _, stack := range stacks {
			if !yield(stack.Call, weightOf(side, stack.Weight)) {
				return
			}
		}
	}
}

// rank is low for wide calls, and among those of about one width for the outer ones. So no call ranks before its caller.
// There are few enough ranks to count the calls of each, which saves sorting millions.
type rank uint16

const depthBits = 7

func rankOf(width float32, depth uint16) rank {
	// The top bits of a float are its logarithm, here in eighths.
	eighths := func(x float32) int { return int(math.Float32bits(x)>>20) - int(math.Float32bits(1)>>20) }
	return rank(min(max(-eighths(width), 0), math.MaxUint16>>depthBits)<<depthBits | eighths(float32(depth)))
}

func (p *profile) rankCalls() {
	widths, depths := make([]float32, len(p.Calls)), make([]uint16, len(p.Calls))
	for call, w := range p.stacks {
		widths[call] += float32(p.scale.width(w))
	}
	for call := len(p.Calls) - 1; call > 0; call-- {
		widths[p.Calls[call].Caller] += widths[call]
	}
	p.ranks, p.ofRank = make([]rank, len(p.Calls)), make([]int, math.MaxUint16+1)
	for call := 1; call < len(p.Calls); call++ {
		depths[call] = min(depths[p.Calls[call].Caller], math.MaxUint16-1) + 1
		p.ranks[call] = rankOf(widths[call], depths[call])
		p.ofRank[p.ranks[call]]++
	}
}

// firstDropped returns the rank from which calls must go for at most limit to be left.
func (p *profile) firstDropped(limit int) int {
	first := 0
	for ; first < len(p.ofRank) && p.ofRank[first] <= limit; first++ {
		limit -= p.ofRank[first]
	}
	return first
}

// nearestKept keeps the root and at most limit other calls. For each call it returns the call itself if that is kept,
// or else its nearest caller that is. It also lists those others.
func (p *profile) nearestKept(limit int) (nearest, kept []int32) {
	nearest, kept = make([]int32, len(p.Calls)), make([]int32, 0, min(limit, len(p.Calls)))
	firstDropped := p.firstDropped(limit)
	for call := int32(1); int(call) < len(nearest); call++ {
		if int(p.ranks[call]) < firstDropped {
			nearest[call], kept = call, append(kept, call)
		} else {
			nearest[call] = nearest[p.Calls[call].Caller]
		}
	}
	return nearest, kept
}
