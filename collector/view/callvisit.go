package view

import (
	"math/bits"
	"slices"
)

// CallVisit is a frame under one list of callers.
type CallVisit struct {
	Depth  int32    // 0 for the root
	Frame  int32    // a position in Frames; -1 for the root
	Tier   Tier     // the one that has most of its value
	Mixed  bool     // it ran in other tiers too
	Totals []Weight // by view, with its callees
	Ends   []WalkedStack
}

// WalkedStack is a stack that ends in a call. A call may have several of one view.
type WalkedStack struct {
	Weight
	View, Number int32
}

// All yields the root and then each call, followed by its callees in the order of their frames. It reuses the visit.
func (w *CallWalk) All(yield func(*CallVisit) bool) {
	m := &merger{sources: w.sources, visit: CallVisit{Frame: -1, Tier: NoTier, Totals: make([]Weight, len(w.sources))}}
	for view := range w.sources {
		source := &w.sources[view]
		for root, segment := range source.roots {
			m.visit.Totals[view].add(source.total(segment))
			if code, has := source.marker(root); has {
				m.pending = append(m.pending, cursor{source.shown(code), int32(view), segment, 1, position{}})
			} else {
				m.enter(int32(view), segment, 1)
			}
		}
	}
	for m.sort(0); yield(&m.visit) && len(m.pending) > 0; {
		if !m.takeNext(yield) {
			return
		}
	}
}

// cursor is a segment of some view's trie, from one of its frames on.
type cursor struct {
	walkFrame
	view, segment, depth int32
	rest                 position // after that frame
}

// merger walks several tries, and several branches of each, side by side for as long as they show the same frames.
type merger struct {
	sources []walkSource
	pending []cursor // the next call's are last
	call    []cursor // scratch
	visit   CallVisit
}

// takeNext makes the visit of the next call, and puts its callees in its place. If that has only one cursor, as most do, it
// yields the calls of its segment, and makes the visit of the last.
func (m *merger) takeNext(yield func(*CallVisit) bool) bool {
	last := len(m.pending) - 1
	start, top, v := last, &m.pending[last], &m.visit
	for start > 0 && m.pending[start-1].depth == top.depth && m.pending[start-1].frame == top.frame {
		start--
	}
	v.Depth, v.Frame, v.Tier, v.Mixed, v.Ends = top.depth, top.frame, top.tier, false, v.Ends[:0]
	clear(v.Totals)
	if m.pending = m.pending[:start]; start < last {
		m.merge(m.pending[start : last+1])
	} else {
		source := &m.sources[top.view]
		source.preload(top.segment)
		v.Totals[top.view] = source.total(top.segment)
		for {
			shown, more := source.next(&top.rest)
			if !more {
				break
			} else if !yield(v) {
				return false
			}
			v.Depth, v.Frame, v.Tier = v.Depth+1, shown.frame, shown.tier
		}
		m.leave(top.view, top.segment, v.Depth+1)
	}
	m.sort(start)
	return true
}

func (m *merger) merge(cursors []cursor) {
	var (
		values [1 << tierBits]uint64
		tiers  uint8
	)
	m.call = append(m.call[:0], cursors...)
	for _, c := range m.call {
		total := m.sources[c.view].total(c.segment)
		m.visit.Totals[c.view].add(total)
		values[c.tier] += total.Value
		tiers |= 1 << c.tier
		m.goOn(c.view, c.segment, c.depth+1, c.rest)
	}
	if most := slices.Max(values[:]); most > 0 {
		m.visit.Tier = Tier(slices.Index(values[:], most))
	}
	m.visit.Mixed = bits.OnesCount8(tiers) > 1
}

func (m *merger) sort(from int) {
	if len(m.pending)-from > 1 {
		slices.SortFunc(m.pending[from:], func(a, b cursor) int { return int(b.frame - a.frame) })
	}
}

func (m *merger) enter(view, segment, depth int32) {
	s := &m.sources[view].segments[segment]
	m.goOn(view, segment, depth, position{node: s.from, end: s.to})
}

// goOn adds a cursor at a segment's next frame, or leaves the segment if it has no more.
func (m *merger) goOn(view, segment, depth int32, rest position) {
	if shown, more := m.sources[view].next(&rest); more {
		m.pending = append(m.pending, cursor{shown, view, segment, depth, rest})
	} else {
		m.leave(view, segment, depth)
	}
}

// leave notes a stack that ends with a segment, and enters its children.
func (m *merger) leave(view, segment, depth int32) {
	source := &m.sources[view]
	if own := source.own(segment); own != (Weight{}) {
		m.visit.Ends = append(m.visit.Ends, WalkedStack{own, view, source.firstStack + segment})
	}
	after := source.segments[segment].after
	if int(after-segment) > cap(m.pending) { // by itself, append would copy many children five times over
		children := 0
		for child := segment + 1; child < after; child = source.segments[child].after {
			children++
		}
		m.pending = slices.Grow(m.pending, children)
	}
	for child := segment + 1; child < after; child = source.segments[child].after {
		m.enter(view, child, depth)
	}
}
