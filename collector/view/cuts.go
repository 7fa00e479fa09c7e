package view

import (
	"math/bits"
	"slices"

	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/collector/internal/store"
)

// Own drops from each stack the frames inside the innermost one that is the program's own: not the kernel, a system
// library, a runtime or a standard library. It keeps every sample; a stack with no such frame stays whole.
func (v View) Own() View { return v.withCut(cut{kind: atOwnFrame}) }

// From drops from each stack the frames inside the innermost one that matches, and keeps only the samples that have one.
func (v View) From(m Match) View { return v.withCut(cut{kind: atMatch, match: m}) }

// cut drops the inner frames of stacks. A query applies it to a fork of the snapshot, in which each stack keeps its id and
// ends at another node, so no other code needs to know of it.
type cut struct {
	kind   cutKind
	match  Match
	before stackSelection // the filters that ask about the stacks as they were
}

type cutKind uint8

const (
	atOwnFrame cutKind = iota
	atMatch
	atWaitingLine
)

func (v View) withCut(c cut) View {
	c.before, v.stackSelection = v.stackSelection, stackSelection{}
	v.cuts = with(v.cuts, c)
	return v
}

// hasWaits reports whether the samples are those of the event wait.
func (v View) hasWaits() bool {
	s := v.data()
	for method := range s.Methods.All {
		if isWaitState(s.Texts.At(method.Name)) {
			return true
		}
	}
	return false
}

// applyCuts replaces the query's snapshot, and returns for each stack the verdict of the cuts and of the filters before
// them. It returns nil if there are no cuts.
func (q *query) applyCuts() []verdict {
	if len(q.cuts) == 0 {
		return nil
	}
	verdicts := q.stacksOfSelectedTasks()
	for _, c := range q.cuts {
		filter, cutter := newStackFilter(c.before, q.frames(), verdicts), newCutter(c, q.frames())
		if c.kind == atOwnFrame {
			q.withoutOwnFrame = make([]bool, len(verdicts))
		}
		for stack := range store.StackID(len(verdicts)) {
			if verdicts[stack] = filter.evaluate(stack); verdicts[stack] == rejected {
				continue
			}
			switch found := cutter.shorten(stack); c.kind {
			case atMatch:
				verdicts[stack] = min(verdicts[stack], found)
			case atOwnFrame:
				q.withoutOwnFrame[stack] = found != accepted
			case atWaitingLine:
			}
		}
		q.Snapshot, q.named = cutter.fork, nil
	}
	return verdicts
}

// stacksOfSelectedTasks rejects the stacks that only other processes have. That saves cutting them, and a Match is not asked
// about their names.
func (q *query) stacksOfSelectedTasks() []verdict {
	if !q.selectsTasks() {
		return slices.Repeat([]verdict{accepted}, q.Stacks.Len())
	}
	verdicts := slices.Repeat([]verdict{rejected}, q.Stacks.Len())
	mark := func(row *store.Row) bool {
		if q.taskVerdict(row.Task) != rejected {
			verdicts[row.Stack] = accepted
		}
		return true
	}
	q.Totals.All(mark)
	q.History.From(0)(mark)
	return verdicts
}

// cutter applies one cut. It seldom looks at a node again, as stacks share their callers.
type cutter struct {
	*frames
	kind         cutKind
	fork         *store.Snapshot
	matches      *methodMatcher
	classes      map[classKey]owncode.Class
	classOfFrame []knownClass // saves a lookup for each node

	points    []cutPoint // of the nodes whose id is a multiple of stride
	stride    store.NodeID
	path      []store.NodeID
	locations map[store.FrameID]store.LocationID // added to the fork, by their innermost frame
	nodes     map[store.Node]store.NodeID        // added to the fork
}

// pointStride is a power of two. A stack goes up about so many nodes before it finds a point, so deep stacks need few.
func pointStride(f *frames) store.NodeID {
	const least, stridesPerStack = 4, 16
	return least << bits.Len(uint(f.Nodes.Len()/max(f.Stacks.Len(), 1)/(least*stridesPerStack)))
}

// cutPoint is where to cut a stack that ends at some node.
type cutPoint struct {
	node      store.NodeID
	frame     store.FrameID // the innermost to keep
	found     verdict       // node and frame are set only if it is accepted
	inRuntime bool          // the stack passes through a runtime that owncode knows
}

type knownClass struct {
	owncode.Class
	known bool
}

type classKey struct {
	code frameCode
	file store.TextID
}

func newCutter(c cut, f *frames) *cutter {
	stride := pointStride(f)
	return &cutter{
		frames: f, kind: c.kind, fork: f.Fork(), matches: f.matcher(nil, []Match{c.match}), classes: map[classKey]owncode.Class{},
		classOfFrame: make([]knownClass, f.Frames.Len()),
		points:       make([]cutPoint, f.Nodes.Len()/int(stride)+1), stride: stride, locations: map[store.FrameID]store.LocationID{}, nodes: map[store.Node]store.NodeID{},
	}
}

// shorten cuts a stack in the fork, if it has a frame to cut at.
func (c *cutter) shorten(stack store.StackID) verdict {
	leaf := c.Stacks.At(stack).Node
	point := c.pointOf(leaf)
	if c.kind == atWaitingLine {
		point = c.waitingLine(leaf, point)
	}
	if point.found == accepted {
		c.fork.MoveStack(stack, c.nodeAt(point))
	}
	return point.found
}

func (c *cutter) pointOf(id store.NodeID) cutPoint {
	for c.path = c.path[:0]; !id.IsRoot() && (id&(c.stride-1) != 0 || c.points[id/c.stride].found == unevaluated); id = c.Nodes.At(id).Parent {
		c.path = append(c.path, id)
	}
	point := cutPoint{found: rejected}
	if id == store.OtherRoot {
		point.found = undecidable
	} else if !id.IsRoot() {
		point = c.points[id/c.stride]
	}
	for _, id := range slices.Backward(c.path) {
		if point = c.enter(point, id); id&(c.stride-1) == 0 {
			c.points[id/c.stride] = point
		}
	}
	return point
}

// enter returns a node's point, given its parent's.
func (c *cutter) enter(point cutPoint, id store.NodeID) cutPoint {
	location := c.Nodes.At(id).Location
	s, first := c.site(location), c.innermost(c.Locations.At(location))
	outer := c.outer(s)
	for i := len(outer); i >= 0; i-- {
		code, frame := s.innermost, first+store.FrameID(i)
		if i > 0 {
			code = outer[i-1]
		}
		var found verdict
		if c.kind == atMatch {
			found = c.matches.evaluate(code)
		} else {
			class := c.classOf(code, frame)
			found, point.inRuntime = verdictOf(class.IsOwn(point.inRuntime)), point.inRuntime || class.InRuntime
		}
		if point.found = max(point.found, found); found == accepted {
			point.node, point.frame = id, frame
		}
	}
	return point
}

func (c *cutter) classOf(code frameCode, frame store.FrameID) owncode.Class {
	if c.classOfFrame[frame].known {
		return c.classOfFrame[frame].Class
	}
	key := classKey{code, c.Frames.At(frame).File}
	class, known := c.classes[key]
	if !known {
		image, method := c.names(key.code.method())
		class = owncode.Classify(owncode.Frame{Image: image, Method: method, File: c.Texts.At(key.file), Tier: key.code.tier()})
		c.classes[key] = class
	}
	c.classOfFrame[frame] = knownClass{class, true}
	return class
}

// waitingLine returns where a wait's thread left the CPU, given the stack's innermost own frame. That is the answer if it
// has a line, so that installing the C library's debug file does not move every wait into the library.
func (c *cutter) waitingLine(leaf store.NodeID, own cutPoint) cutPoint {
	best := cutPoint{found: rejected}
	if _, method := c.names(c.site(c.Nodes.At(leaf).Location).innermost.method()); !isWaitState(method) {
		return best
	}
	hasLine := func(p cutPoint) bool { return c.Texts.At(c.Frames.At(p.frame).File) != "" }
	if own.found == accepted {
		if best = own; hasLine(own) {
			return own
		}
	}
	for id := leaf; !id.IsRoot() && (own.found != accepted || id != own.node); id = c.Nodes.At(id).Parent {
		l := c.Locations.At(c.Nodes.At(id).Location)
		if point := (cutPoint{node: id, frame: c.innermost(l), found: accepted}); hasLine(point) {
			return point
		} else if l.Tier != Kernel && best.found != accepted {
			best = point
		}
	}
	return best
}

// nodeAt returns the node of the fork that ends at a point. Dropping inlined frames takes a new location and node.
func (c *cutter) nodeAt(point cutPoint) store.NodeID {
	node := *c.Nodes.At(point.node)
	l := *c.Locations.At(node.Location)
	if point.frame == c.innermost(&l) {
		return point.node
	}
	location, known := c.locations[point.frame]
	if !known {
		l.First, l.Frames = point.frame, uint8(l.Physical()-point.frame+1)
		location = c.fork.Locations.Append(l)
		c.locations[point.frame] = location
	}
	node.Location = location
	id, known := c.nodes[node]
	if !known {
		id = c.fork.Nodes.Append(node)
		c.nodes[node] = id
	}
	return id
}
