package pprof

import (
	"bytes"
	"hash/maphash"
)

// numbering gives distinct keys the numbers from 1, in the order in which they come. It takes far less memory than a map
// of strings, and none in small objects.
type numbering struct {
	seed  maphash.Seed
	pages []*keyPage // so that growth copies little
	count uint32
	slots []uint32 // a hash table of numbers
}

const pageKeys = 256

type keyPage struct {
	keys   []byte
	starts [pageKeys + 1]uint32
}

func newNumbering() numbering { return numbering{seed: maphash.MakeSeed(), slots: make([]uint32, 64)} }

func (n *numbering) of(key []byte) (number uint64, isNew bool) {
	slot := n.slot(key)
	if *slot != 0 {
		return uint64(*slot), false
	}
	if n.count%pageKeys == 0 {
		n.pages = append(n.pages, &keyPage{keys: make([]byte, 0, 16*pageKeys)})
	}
	page := n.pages[n.count/pageKeys]
	page.keys = append(page.keys, key...)
	page.starts[n.count%pageKeys+1] = uint32(len(page.keys))
	n.count++
	if *slot = n.count; 3*int(n.count) > 2*len(n.slots) {
		n.slots = make([]uint32, 2*len(n.slots))
		for i := range n.count {
			*n.slot(n.key(i + 1)) = i + 1
		}
	}
	return uint64(n.count), true
}

func (n *numbering) key(number uint32) []byte {
	page, i := n.pages[(number-1)/pageKeys], (number-1)%pageKeys
	return page.keys[page.starts[i]:page.starts[i+1]]
}

func (n *numbering) slot(key []byte) *uint32 {
	for i := maphash.Bytes(n.seed, key); ; i++ {
		if slot := &n.slots[i&uint64(len(n.slots)-1)]; *slot == 0 || bytes.Equal(n.key(*slot), key) {
			return slot
		}
	}
}
