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

func (w weight) minus(less weight) weight {
	return weight{w.samples - less.samples, w.value - less.value, w.base - less.base}
}

// weightOf is for the samples of the view, which is side 0, or of its base.
func weightOf(side int, w view.Weight) weight {
	if side == 0 {
		return weight{samples: w.Samples, value: w.Value}
	}
	return weight{base: w.Value}
}

// profile is all the calls of a graph, counted by how much each deserves a place in the file. There may be millions, so
// it holds nothing for each.
type profile struct {
	*view.CallWalk
	sides        int
	total        weight
	baseSamples  uint64
	scale        scale
	ofRank       []int32 // how many calls have each
	bytesPerCall float64 // in the file
	latest       weight  // of the call that was last ranked; most have that of the one before
	latestRank   rank    // without its depth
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
	p := &profile{ofRank: make([]int32, math.MaxUint16+1)}
	if g.Base == nil {
		p.CallWalk, p.sides = g.View.CallWalk(byImage), 1
	} else {
		p.CallWalk, p.sides = g.View.CallWalk(byName, g.Base.View), 2
	}
	var (
		path           []int32 // frames, plus one
		lastCallee     = make([]int32, len(p.Frames)+1)
		calls, changes int
	)
	for call := range p.All {
		path = path[:call.Depth]
		path = append(path, call.Frame+1)
		calls++
		if call.Depth == 0 {
			if p.total = totalOf(call); g.Base != nil {
				p.baseSamples = call.Totals[1].Samples
			}
			p.scale = newScale(g, p.total)
			continue
		}
		p.ofRank[p.rankOf(call)]++
		if last := &lastCallee[path[call.Depth-1]]; *last != call.Frame {
			*last = call.Frame
			changes++
		}
	}
	p.bytesPerCall = 1 + newCalleeBytes*float64(changes)/float64(calls)
	return p
}

func totalOf(call *view.CallVisit) (total weight) {
	for side, w := range call.Totals {
		total.add(weightOf(side, w))
	}
	return total
}

// rank is low for wide calls, and among those of about one width for the outer ones. So no call ranks before its caller.
// There are few enough ranks to count the calls of each, which saves sorting millions.
type rank uint16

const (
	depthBits      = 7
	lastRank  rank = math.MaxUint16
)

func (p *profile) rankOf(call *view.CallVisit) rank {
	// The top bits of a float are its logarithm, here in eighths.
	eighths := func(x float32) int { return int(math.Float32bits(x)>>20) - int(math.Float32bits(1)>>20) }
	if total := totalOf(call); total != p.latest {
		p.latest, p.latestRank = total, rank(min(max(-eighths(float32(p.scale.width(total))), 0), math.MaxUint16>>depthBits)<<depthBits)
	}
	return p.latestRank | rank(eighths(float32(min(call.Depth, math.MaxUint16))))
}

// firstDropped returns the rank from which calls must go for at most limit to be left, and how many then are.
func (p *profile) firstDropped(limit int) (first, kept int) {
	for ; first < len(p.ofRank) && kept+int(p.ofRank[first]) <= limit; first++ {
		kept += int(p.ofRank[first])
	}
	return first, kept
}
