package store

import (
	"math"
	"slices"
)

// placeholderStack is the one frame of a sample that has no stack.
type placeholderStack uint8

const (
	outsideStack placeholderStack = iota
	unknownStack
)

func (placeholderStack) Len() int { return 1 }

func (s placeholderStack) Key(int) Key { return math.MaxUint64 - Key(s) }

func (s placeholderStack) Location(int) Location {
	name := [...]string{OutsideName, UnknownName}[s]
	return Location{Image: name, Tier: NoTier, Frames: []Frame{{Method: name}}}
}

// stack interns a stack of a thread. One that was seen before costs a single lookup, checked against the trie. The outer
// frames that the thread's last stack had too are neither looked up nor checked again.
func (s *Store) stack(stack Stack, truncated bool, tid int32) StackID {
	root := WholeRoot
	if truncated {
		root = TruncatedRoot
	}
	keys, hash := s.keys[:0], uint64(root)
	for i := range min(stack.Len(), MaxDepth) {
		key := stack.Key(i)
		keys, hash = append(keys, key), Mix(hash*3, uint64(key))
	}
	s.keys = keys
	keyHash, last := HashWord(hash), s.last.of(tid)
	outer, inner := last.keepShared(root, keys)
	id, ok := s.stacks.Find(keyHash, func(id StackID) bool {
		entry := s.tables.Stacks.At(id)
		return entry.keyHash == keyHash && s.hasKeys(entry.Node, inner, outer)
	})
	if !ok {
		id = appendIndexed(&s.tables.Stacks, &s.stacks, StackEntry{s.path(stack, inner, outer), keyHash})
	}
	last.extend(inner, s.tables.Stacks.At(id).Node, &s.tables.Nodes)
	return id
}

// path interns the nodes of a stack's first keys, whose callers are outer, and returns the innermost.
func (s *Store) path(stack Stack, keys []Key, outer NodeID) NodeID {
	node, unknown := outer, len(keys)
	for ; unknown > 0; unknown-- {
		child, ok := s.findChild(node, keys[unknown-1])
		if !ok {
			break
		}
		node = child
	}
	for i, key := range slices.Backward(keys[:unknown]) {
		location, ok := s.findLocation(key)
		if !ok {
			location = s.appendLocation(s.locationEntry(key, stack.Location(i)))
		}
		node = s.appendNode(Node{node, location})
	}
	return node
}

// followsParent reports whether a node comes straight after its parent. Most do, as the new part of a stack is added in
// one go. Such a node is found by its position, which saves an index entry and a cache miss.
func (n Node) followsParent(id NodeID) bool { return !n.Parent.IsRoot() && id == n.Parent+1 }

func (s *Store) findChild(parent NodeID, key Key) (NodeID, bool) {
	nodes := &s.tables.Nodes
	if next := parent + 1; !parent.IsRoot() && int(next) < nodes.Len() {
		if node := nodes.At(next); node.Parent == parent && s.tables.Locations.At(node.Location).is(key) {
			return next, true
		}
	}
	location, ok := s.findLocation(key)
	if !ok {
		return 0, false
	}
	wanted := Node{parent, location}
	return s.nodes.Find(wanted.hash(), func(id NodeID) bool { return *nodes.At(id) == wanted })
}

func (s *Store) appendNode(node Node) NodeID {
	if node.followsParent(NodeID(s.tables.Nodes.Len())) {
		return s.tables.Nodes.Append(node)
	}
	return appendIndexed(&s.tables.Nodes, &s.nodes, node)
}

func (l *LocationEntry) is(key Key) bool { return l.key == key && l.Detail == Exact }

// hasKeys reports whether the nodes from id up to outer have exactly these keys.
func (s *Store) hasKeys(id NodeID, keys []Key, outer NodeID) bool {
	for _, key := range keys {
		if id.IsRoot() {
			return false
		}
		node := s.tables.Nodes.At(id)
		if !s.tables.Locations.At(node.Location).is(key) {
			return false
		}
		id = node.Parent
	}
	return id == outer
}

func (s *Store) findLocation(key Key) (LocationID, bool) {
	return s.locations.Find(HashWord(uint64(key)), func(id LocationID) bool { return s.tables.Locations.At(id).key == key })
}

func (s *Store) appendLocation(entry LocationEntry) LocationID {
	table := &s.tables.Locations
	id := table.Append(entry)
	if entry.Detail == Exact {
		if entry.key < unknownStack.Key(0) {
			s.largestKey = max(s.largestKey, entry.key)
		}
		s.locations.Insert(HashWord(uint64(entry.key)), id, func(id LocationID) uint32 { return HashWord(uint64(table.At(id).key)) })
	}
	return id
}

func (s *Store) locationEntry(key Key, l Location) LocationEntry {
	frames := l.Frames
	if len(frames) == 0 {
		frames = []Frame{{Method: UnknownName}}
	}
	last := &s.lastTexts
	entry := LocationEntry{
		key: key, Address: l.Address, Digest: l.Digest, BuildID: s.repeatedText(&last.buildID, l.BuildID), Hint: s.repeatedText(&last.hint, l.Hint),
		First: FrameID(s.tables.Frames.Len()), Frames: uint8(min(len(frames), MaxInline)), Tier: min(l.Tier, NoTier),
	}
	image := s.repeatedText(&last.image, l.Image)
	for i, frame := range frames {
		if i >= MaxInline-1 && i < len(frames)-1 {
			continue // the physical function is always kept
		}
		method := Intern(&s.tables.Methods, &s.methods, MethodEntry{image, s.text(frame.Method)})
		s.tables.Frames.Append(FrameEntry{method, s.repeatedText(&last.file, frame.File), frame.Line, s.function(l.Function, frames, i)})
	}
	return entry
}

// storedStack reads a stack of some tables back as a Stack.
type storedStack struct {
	tables    *Tables
	locations []LocationID
}

func (s *storedStack) load(stack StackID) {
	s.locations = s.locations[:0]
	for id := s.tables.Stacks.At(stack).Node; !id.IsRoot(); id = s.tables.Nodes.At(id).Parent {
		s.locations = append(s.locations, s.tables.Nodes.At(id).Location)
	}
}

func (s *storedStack) Len() int { return len(s.locations) }

func (s *storedStack) Key(i int) Key { return s.tables.Locations.At(s.locations[i]).key }

func (s *storedStack) Location(i int) Location { return s.tables.Location(s.locations[i]) }

// Location returns a location as Add was given it.
func (t *Tables) Location(id LocationID) Location {
	entry := t.Locations.At(id)
	l := Location{BuildID: t.Texts.At(entry.BuildID), Digest: entry.Digest, Address: entry.Address, Tier: entry.Tier, Hint: t.Texts.At(entry.Hint)}
	for id := entry.First; id <= entry.Physical(); id++ {
		frame := t.Frames.At(id)
		method := t.Methods.At(frame.Method)
		l.Image = t.Texts.At(method.Image)
		l.Frames = append(l.Frames, Frame{Method: t.Texts.At(method.Name), File: t.Texts.At(frame.File), Line: frame.Line})
	}
	l.Function = t.functionInfo(entry)
	return l
}
