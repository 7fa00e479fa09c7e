package spill

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Set is the arrays of one image, which are counted and moved to disk together. Any goroutine may use it, and only Spill
// blocks. The arrays of a nil Set are always in memory.
type Set struct {
	store        *Store
	parent       *Set // of a scratch set
	memory, disk atomic.Int64
	failure      atomic.Pointer[error]

	mu       sync.Mutex // guards inMemory
	inMemory []interface{ spill() error }
}

// NewSet returns an empty set.
func (s *Store) NewSet() *Set { return &Set{store: s} }

// Scratch returns a set for arrays that are needed only while those of s are made. Its failures are those of s.
func (s *Set) Scratch() *Set {
	if s == nil {
		return nil
	}
	return &Set{store: s.store, parent: s}
}

// Take reports whether there is room in memory for so many bytes, and if so takes it.
func (s *Set) Take(bytes int) bool { return s == nil || s.store.take(bytes) }

// MemoryBytes returns what Spill would free.
func (s *Set) MemoryBytes() int {
	if s == nil {
		return 0
	}
	return int(s.memory.Load())
}

// DiskBytes returns what the set has in the file. Unless that is 0, reading its arrays may block.
func (s *Set) DiskBytes() int {
	if s == nil {
		return 0
	}
	return int(s.disk.Load())
}

// Err returns the first failure to write the file or to read it. An array that cannot be read gives zeros.
func (s *Set) Err() error {
	if s == nil || s.failure.Load() == nil {
		return nil
	}
	return *s.failure.Load()
}

func (s *Set) fail(err error) {
	for ; s != nil; s = s.parent {
		s.failure.CompareAndSwap(nil, &err)
	}
}

// Spill moves the arrays to disk. Those that it cannot move stay in memory.
func (s *Set) Spill() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.inMemory) > 0 {
		if err := s.inMemory[0].spill(); err != nil {
			return err
		}
		s.inMemory = slices.Delete(s.inMemory, 0, 1)
	}
	return nil
}
