package view

import (
	"math/bits"

	"github.com/proffs/proffs/collector/internal/store"
)

// nodeSet has a bit for each node.
type nodeSet []uint64

func (s nodeSet) add(id store.NodeID)      { s[id/64] |= 1 << (id % 64) }
func (s nodeSet) has(id store.NodeID) bool { return s[id/64]&(1<<(id%64)) != 0 }

// below returns the largest member that is less than id, or else a root.
func (s nodeSet) below(id store.NodeID) store.NodeID {
	word := int(id / 64)
	members := s[word] & (1<<(id%64) - 1)
	for ; members == 0; members = s[word] {
		if word--; word < 0 {
			return store.WholeRoot
		}
	}
	return store.NodeID(word*64 + bits.Len64(members) - 1)
}

// from returns the least member from id on, which there must be.
func (s nodeSet) from(id store.NodeID) store.NodeID {
	for ; s[id/64]>>(id%64) == 0; id += 64 - id%64 {
	}
	return id + store.NodeID(bits.TrailingZeros64(s[id/64]>>(id%64)))
}

func (s nodeSet) all(yield func(store.NodeID) bool) {
	for word, members := range s {
		for ; members != 0; members &= members - 1 {
			if !yield(store.NodeID(word*64 + bits.TrailingZeros64(members))) {
				return
			}
		}
	}
}
