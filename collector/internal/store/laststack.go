package store

import (
	"slices"
	"unsafe"
)

const (
	lastStackSlots = 32
	maxLastFrames  = 1024
)

// lastStacks has the latest stack of each thread, since the next one mostly has the same outer frames. A node's parent
// and key never change, so threads may share a slot: that costs only time.
type lastStacks [lastStackSlots]lastStack

func (l *lastStacks) of(tid int32) *lastStack { return &l[uint32(tid)%lastStackSlots] }

func (l *lastStacks) bytes() (bytes int) {
	for i := range l {
		bytes += cap(l[i].frames) * int(unsafe.Sizeof(lastFrame{}))
	}
	return bytes
}

// lastStack is a path in the trie, from a root.
type lastStack struct {
	root   NodeID
	frames []lastFrame // outermost first
}

type lastFrame struct {
	key  Key
	node NodeID
}

// keepShared cuts it to the outer frames that a new stack has too. It returns the node of those, and the other keys.
func (l *lastStack) keepShared(root NodeID, keys []Key) (outer NodeID, inner []Key) {
	shared := 0
	for l.root == root && shared < min(len(l.frames), len(keys)) && l.frames[shared].key == keys[len(keys)-1-shared] {
		shared++
	}
	if l.root, l.frames = root, l.frames[:shared]; shared == 0 {
		return root, keys
	}
	return l.frames[shared-1].node, keys[:len(keys)-shared]
}

// extend adds the keys that keepShared returned, given the node of the innermost.
func (l *lastStack) extend(inner []Key, node NodeID, nodes *Table[NodeID, Node]) {
	depth := len(l.frames) + len(inner)
	kept := min(depth, maxLastFrames)
	l.frames = slices.Grow(l.frames, kept-len(l.frames))[:kept]
	for _, key := range inner {
		if depth--; depth < kept {
			l.frames[depth] = lastFrame{key, node}
		}
		node = nodes.At(node).Parent
	}
}
