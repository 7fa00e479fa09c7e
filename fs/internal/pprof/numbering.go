package pprof

import (
	"bytes"
	"hash/maphash"
)

// numbering gives distinct keys the numbers from 1, in the order in which they come. It takes a third of a map's memory,
// and none in small objects.
type numbering struct {
	seed  maphash.Seed
	keys  []byte
	ends  []int    // in keys, by number
	slots []uint32 // a hash table of numbers
}

func newNumbering() numbering {
	return numbering{seed: maphash.MakeSeed(), ends: []int{0}, slots: make([]uint32, 64)}
}

func (n *numbering) of(key []byte) (number uint64, isNew bool) {
	slot := n.slot(key)
	if *slot != 0 {
		return uint64(*slot), false
	}
	*slot, n.keys = uint32(len(n.ends)), append(n.keys, key...)
	if n.ends = append(n.ends, len(n.keys)); 3*len(n.ends) > 2*len(n.slots) {
		n.slots = make([]uint32, 2*len(n.slots))
		for i := uint32(1); int(i) < len(n.ends); i++ {
			*n.slot(n.key(i)) = i
		}
	}
	return uint64(len(n.ends) - 1), true
}

func (n *numbering) key(number uint32) []byte { return n.keys[n.ends[number-1]:n.ends[number]] }

func (n *numbering) slot(key []byte) *uint32 {
	for i := maphash.Bytes(n.seed, key); ; i++ {
		if slot := &n.slots[i&uint64(len(n.slots)-1)]; *slot == 0 || bytes.Equal(n.key(*slot), key) {
			return slot
		}
	}
}
