// Package flatmap is a hash table for what is looked up at every frame of every sample. CPU caches are cold by then, and a
// lookup in its one array misses them once, where a Go map's misses them three times.
package flatmap

import (
	"iter"
	"math/bits"
)

// Key is what a Map is keyed by. The zero value cannot be added.
type Key interface {
	comparable
	// Hash should differ between keys. It need not look random.
	Hash() uint64
}

// Map is open-addressed. A pointer to a value holds until the next Add or Filter. The zero value is empty.
type Map[K Key, V any] struct {
	slots []slot[K, V] // a power of two of them, at most three quarters in use
	count int
}

type slot[K Key, V any] struct {
	key   K
	value V
}

// find returns the slot that has a key, or else the free one where it belongs.
func (m *Map[K, V]) find(key K) (s *slot[K, V], found bool) {
	const golden = 0x9e3779b97f4a7c15
	var free K
	high, low := bits.Mul64(key.Hash()^golden, golden)
	for i, step := high^low, uint64(1); ; i, step = i+step, step+1 {
		if s := &m.slots[i&uint64(len(m.slots)-1)]; s.key == free {
			return s, false
		} else if s.key == key {
			return s, true
		}
	}
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return m.count }

// Get returns nil if the key is not there.
func (m *Map[K, V]) Get(key K) *V {
	if m.count > 0 {
		if s, found := m.find(key); found {
			return &s.value
		}
	}
	return nil
}

// Add sets the value of a key.
func (m *Map[K, V]) Add(key K, value V) {
	if 4*(m.count+1) > 3*len(m.slots) {
		m.Filter(func(K, V) bool { return true })
	}
	s, found := m.find(key)
	if *s = (slot[K, V]{key, value}); !found {
		m.count++
	}
}

// Filter drops the entries that are not to be kept, and leaves room for one more. It calls keep twice for each.
func (m *Map[K, V]) Filter(keep func(K, V) bool) {
	old, kept := *m, uint(0)
	for key, value := range old.All() {
		if keep(key, value) {
			kept++
		}
	}
	*m = Map[K, V]{slots: make([]slot[K, V], 1<<bits.Len((kept+1)*4/3))}
	for key, value := range old.All() {
		if keep(key, value) {
			m.Add(key, value)
		}
	}
}

// All yields the entries in no particular order.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		var free K
		for _, s := range m.slots {
			if s.key != free && !yield(s.key, s.value) {
				return
			}
		}
	}
}
