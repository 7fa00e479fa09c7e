package view

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/internal/store"
)

// methodMatcher caches by method id whether names match.
type methodMatcher struct {
	frames          *frames
	images, methods matchers
	verdicts        []verdict
	ofName          []verdict // by text, in the place of the matchers' own far larger caches
}

func (f *frames) matcher(images, methods []Match) *methodMatcher {
	return &methodMatcher{frames: f, images: memoize(images...), methods: memoize(methods...), verdicts: make([]verdict, f.methodCount())}
}

func (m *methodMatcher) evaluate(code frameCode) verdict {
	if known := m.verdicts[code.method()]; known != unevaluated {
		return known
	}
	return m.ask(code.method())
}

func (m *methodMatcher) ask(id store.MethodID) verdict {
	if len(m.images)+len(m.methods) == 0 {
		m.verdicts[id] = accepted
		return accepted
	}
	image, method := m.frames.names(id)
	m.verdicts[id] = min(m.images.evaluate(image), m.askName(id, method))
	return m.verdicts[id]
}

func (m *methodMatcher) askName(id store.MethodID, name string) verdict {
	if len(m.methods) == 0 || strings.HasPrefix(name, "[") { // a marker has no text, but a method may have its name
		return m.methods.evaluate(name)
	}
	if m.ofName == nil {
		m.ofName = make([]verdict, m.frames.Texts.Len())
	}
	known := &m.ofName[m.frames.Methods.At(id).Name]
	if *known == unevaluated {
		*known = accepted
		for _, matcher := range m.methods {
			*known = min(*known, verdictOf(matcher.match(name)))
		}
	}
	return *known
}

// stackFilter is the filters of a view that ask about stacks.
type stackFilter struct {
	frames    *frames
	earlier   []verdict // by stack, of the filters before a cut; nil if there is none
	tiers     []Tier
	functions []uint64
	innermost *methodMatcher
	anywhere  []underFilter
}

func newStackFilter(by stackSelection, f *frames, earlier []verdict) *stackFilter {
	filter := &stackFilter{
		frames: f, earlier: earlier, tiers: by.tiers, functions: by.functions, innermost: f.matcher(by.images, by.methods),
	}
	under := func(match Match, offset uint64) {
		filter.anywhere = append(filter.anywhere, underFilter{methods: f.matcher(nil, []Match{match}), offset: offset, nodes: make([]verdict, f.Nodes.Len())})
	}
	for _, match := range by.under {
		under(match, 0)
	}
	for _, offset := range by.underFunctions {
		under(namedAsOffset(offset), offset)
	}
	return filter
}

func (s *stackFilter) evaluate(stack store.StackID) verdict {
	combined := accepted
	if s.earlier != nil {
		if combined = s.earlier[stack]; combined == rejected {
			return rejected
		}
	}
	location := s.frames.Leaf(stack)
	leaf := s.frames.site(location).innermost
	if slices.ContainsFunc(s.tiers, func(t Tier) bool { return t != leaf.tier() }) {
		return rejected
	}
	combined = min(combined, s.innermost.evaluate(leaf))
	for _, offset := range s.functions {
		combined = min(combined, s.frames.startsAt(location, offset))
	}
	for i := 0; i < len(s.anywhere) && combined != rejected; i++ {
		combined = min(combined, s.anywhere[i].evaluate(s.frames.Stacks.At(stack).Node))
	}
	return combined
}

// evaluateAll is for a query that needs every stack, and whose viewer may see every name. Passes over whole tables are
// far quicker than following the links of each stack.
func (s *stackFilter) evaluateAll(stacks []verdict) {
	for i := range s.anywhere {
		s.anywhere[i].evaluateAll()
	}
	for stack := range stacks {
		stacks[stack] = s.evaluate(store.StackID(stack))
	}
}

// underFilter looks for a method anywhere on a stack. It evaluates each node once, as stacks share their callers.
type underFilter struct {
	methods *methodMatcher
	offset  uint64 // of a function that matches too, unless 0
	nodes   []verdict
	path    []store.NodeID
}

func (u *underFilter) evaluate(id store.NodeID) verdict {
	f := u.methods.frames
	for u.path = u.path[:0]; !id.IsRoot() && u.nodes[id] == unevaluated; id = f.Nodes.At(id).Parent {
		u.path = append(u.path, id)
	}
	best := u.known(id)
	for _, id := range slices.Backward(u.path) {
		best = max(best, u.evaluateLocation(f.Nodes.At(id).Location))
		u.nodes[id] = best
	}
	return best
}

func (u *underFilter) evaluateAll() {
	f := u.methods.frames
	locations := make([]verdict, f.Locations.Len())
	for id := range locations {
		locations[id] = u.evaluateLocation(store.LocationID(id))
	}
	for id := range store.NodeID(len(u.nodes)) {
		if node := f.Nodes.At(id); node.Parent.IsRoot() {
			u.nodes[id] = max(u.known(node.Parent), locations[node.Location])
		} else {
			u.nodes[id] = max(u.nodes[node.Parent], locations[node.Location])
		}
	}
}

// known returns the verdict of a root, or of a node that has been evaluated.
func (u *underFilter) known(id store.NodeID) verdict {
	switch id {
	case store.WholeRoot:
		return rejected
	case store.TruncatedRoot:
		return u.methods.evaluate(u.methods.frames.truncated)
	case store.OtherRoot:
		return u.methods.evaluate(u.methods.frames.other)
	}
	return u.nodes[id]
}

func (u *underFilter) evaluateLocation(id store.LocationID) verdict {
	s := u.methods.frames.site(id)
	best := u.methods.evaluate(s.innermost)
	if u.offset != 0 {
		best = max(best, u.methods.frames.startsAt(id, u.offset))
	}
	for _, code := range u.methods.frames.outer(s) {
		best = max(best, u.methods.evaluate(code))
	}
	return best
}
