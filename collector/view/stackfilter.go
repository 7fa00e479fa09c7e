package view

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// methodMatcher remembers by method id whether names match.
type methodMatcher struct {
	frames          *frames
	images, methods matchers
	verdicts        []verdict
}

func (f *frames) matcher(images, methods matchers) *methodMatcher {
	return &methodMatcher{f, images, methods, make([]verdict, f.methodCount())}
}

func (m *methodMatcher) judge(code frameCode) verdict {
	if known := m.verdicts[code.method()]; known != unasked {
		return known
	}
	return m.ask(code.method())
}

func (m *methodMatcher) ask(id store.MethodID) verdict {
	image, method := m.frames.names(id)
	m.verdicts[id] = min(m.images.judge(image), m.methods.judge(method))
	return m.verdicts[id]
}

// stackFilter is the filters of a view that ask about stacks.
type stackFilter struct {
	frames    *frames
	tiers     []Tier
	innermost *methodMatcher
	anywhere  []underFilter
}

func newStackFilter(v View, f *frames) *stackFilter {
	filter := &stackFilter{frames: f, tiers: v.tiers, innermost: f.matcher(remember(v.images...), remember(v.methods...))}
	for _, match := range v.onTheStacks {
		filter.anywhere = append(filter.anywhere, underFilter{methods: f.matcher(nil, remember(match)), nodes: make([]verdict, f.Nodes.Len())})
	}
	return filter
}

func (s *stackFilter) judge(stack store.StackID) verdict {
	leaf := s.frames.site(s.frames.Leaf(stack)).innermost
	if slices.ContainsFunc(s.tiers, func(t Tier) bool { return t != leaf.tier() }) {
		return rejected
	}
	joint := s.innermost.judge(leaf)
	for i := 0; i < len(s.anywhere) && joint != rejected; i++ {
		joint = min(joint, s.anywhere[i].judge(s.frames.Stacks.At(stack).Node))
	}
	return joint
}

// underFilter looks for a method anywhere on a stack. It judges each node once, as stacks share their callers.
type underFilter struct {
	methods *methodMatcher
	nodes   []verdict
	path    []store.NodeID
}

func (u *underFilter) judge(id store.NodeID) verdict {
	f := u.methods.frames
	for u.path = u.path[:0]; !id.IsRoot() && u.nodes[id] == unasked; id = f.Nodes.At(id).Parent {
		u.path = append(u.path, id)
	}
	best := rejected
	switch id {
	case store.WholeRoot:
	case store.TruncatedRoot:
		best = u.methods.judge(f.truncated)
	case store.OtherRoot:
		best = u.methods.judge(f.other)
	default:
		best = u.nodes[id]
	}
	for _, id := range slices.Backward(u.path) {
		s := f.site(f.Nodes.At(id).Location)
		best = max(best, u.methods.judge(s.innermost))
		for _, code := range f.outer(s) {
			best = max(best, u.methods.judge(code))
		}
		u.nodes[id] = best
	}
	return best
}
