package pprof

import (
	"bytes"
	"crypto/sha256"
	"hash/maphash"
)

// numbering gives distinct keys the numbers from 1, in the order in which they come. It takes far less memory than a map
// of strings, none in small objects, and no more for a long key than for a short one.
type numbering struct {
	seed   maphash.Seed
	pages  []*keyPage        // so that growth copies little
	byHash map[uint32]uint32 // a key whose hash is taken has the next that is free
}

const (
	pageKeys = 256
	longKey  = 2 * sha256.Size // from here on, its digest stands for it
)

type keyPage struct {
	keys   []byte
	starts [pageKeys + 1]uint32
}

func newNumbering() numbering {
	return numbering{seed: maphash.MakeSeed(), byHash: map[uint32]uint32{}}
}

func (n *numbering) of(key []byte) (number uint64, isNew bool) {
	if len(key) >= longKey {
		digest := sha256.Sum256(key)
		key = digest[:]
	}
	hash := uint32(maphash.Bytes(n.seed, key))
	for known := n.byHash[hash]; known != 0; known = n.byHash[hash] {
		if bytes.Equal(n.key(known), key) {
			return uint64(known), false
		}
		hash++
	}
	count := len(n.byHash)
	if count%pageKeys == 0 {
		n.pages = append(n.pages, &keyPage{keys: make([]byte, 0, 16*pageKeys)})
	}
	page := n.pages[count/pageKeys]
	page.keys = append(page.keys, key...)
	page.starts[count%pageKeys+1], n.byHash[hash] = uint32(len(page.keys)), uint32(count+1)
	return uint64(count + 1), true
}

func (n *numbering) key(number uint32) []byte {
	page, i := n.pages[(number-1)/pageKeys], (number-1)%pageKeys
	return page.keys[page.starts[i]:page.starts[i+1]]
}
