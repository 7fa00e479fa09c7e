package view

import "github.com/proffs/proffs/collector/internal/store"

// walkSource is one view of a walk. The number of a stack is the position of its last segment, after firstStack.
type walkSource struct {
	*trie
	query      *query
	frames     *frames
	firstStack int32
	// frameOf has, by tier and method, a position in the walk's Frames. Until those are made, it has one in its origins, plus one.
	frameOf [1 << tierBits][]int32

	batch    siteBatch
	from, to int32 // its segments
}

// preload brings the nodes and sites of a small subtree into the CPU's cache, where a walk would wait for each in turn. A long
// segment gains nothing, as its nodes follow each other.
func (s *walkSource) preload(segment int32) {
	const small, long = 512, 64
	if size := s.segments[segment].after - segment; size <= small && s.segments[segment].len() < long && (segment < s.from || segment >= s.to) {
		s.from, s.to = segment, s.batch.load(s.trie, s.frames, segment, size)
	}
}

// walkFrame is a position in Frames, and the tier that the frame had before it was relabelled.
type walkFrame struct {
	frame int32
	tier  Tier
}

// frameOrigin is a frame of one view, as it was before it was relabelled.
type frameOrigin struct {
	view    int32
	code    frameCode
	file    store.TextID
	hasFile bool
}

func (s *walkSource) number(code frameCode) *int32 { return &s.frameOf[code.tier()][code.method()] }

func (s *walkSource) shown(code frameCode) walkFrame { return walkFrame{*s.number(code), code.tier()} }

// marker returns the frame that a root's stacks start with, if it has any.
func (s *walkSource) marker(root int) (code frameCode, has bool) {
	return [roots]frameCode{truncatedRoot: s.frames.truncated, otherRoot: s.frames.other}[root],
		root != wholeRoot && s.total(s.roots[root]) != (Weight{})
}

// addOrigins adds each distinct frame to a list, and returns the most calls that there can be.
func (s *walkSource) addOrigins(view int32, origins *[]frameOrigin) (calls int) {
	f := s.frames
	add := func(code frameCode) *frameOrigin {
		if s.frameOf[code.tier()] == nil {
			s.frameOf[code.tier()] = make([]int32, f.methodCount())
		}
		number := s.number(code)
		if *number == 0 {
			*origins = append(*origins, frameOrigin{view: view, code: code})
			*number = int32(len(*origins))
		}
		return &(*origins)[*number-1]
	}
	addFrame := func(code frameCode, frame store.FrameID) {
		if o := add(code); !o.hasFile {
			o.file = f.Frames.At(frame).File
			o.hasFile = f.Texts.At(o.file) != ""
		}
	}
	for root := range roots {
		if code, has := s.marker(root); has {
			add(code)
			calls++
		}
	}
	for id, nodes := range s.nodesByLocation(f) {
		if nodes == 0 {
			continue
		}
		at, first := f.site(store.LocationID(id)), f.innermost(f.Locations.At(store.LocationID(id)))
		addFrame(at.innermost, first)
		for i, code := range f.outer(at) {
			addFrame(code, first+store.FrameID(i+1))
		}
		calls += int(nodes) * (1 + len(f.outer(at)))
	}
	return calls
}

// position is what is left of a segment.
type position struct {
	node, end store.NodeID
	passed    int32 // frames of that node
}

// next takes the outermost frame that is left, if there is one.
func (s *walkSource) next(p *position) (walkFrame, bool) {
	for f := s.frames; p.node < p.end; {
		at := f.site(f.Nodes.At(p.node).Location)
		if at.outer != 0 {
			if outer := f.outer(at); int(p.passed) < len(outer) {
				p.passed++
				return s.shown(outer[len(outer)-int(p.passed)]), true
			}
		}
		p.node, p.passed = p.node+1, 0
		if at.innermost != f.kernel || !f.isCalledByKernel(p.node-1) { // a hidden kernel is one frame
			return s.shown(at.innermost), true
		}
	}
	return walkFrame{}, false
}

func (t *trie) nodesByLocation(f *frames) []uint32 {
	f.expect(t.nodes)
	counts := make([]uint32, f.Locations.Len())
	for _, i := range t.places {
		for id, to := t.segments[i].from, t.segments[i].to; id < to; id++ {
			counts[f.Nodes.At(id).Location]++
		}
	}
	return counts
}

func (f *frames) isCalledByKernel(id store.NodeID) bool {
	parent := f.Nodes.At(id).Parent
	return !parent.IsRoot() && f.site(f.Nodes.At(parent).Location).innermost == f.kernel
}
