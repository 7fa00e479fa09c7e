package spill

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// Set is the arrays of one image, which are counted and moved to disk together. Any goroutine may use it, and only Spill
// and Discard block. The arrays of a nil Set are always in memory.
type Set struct {
	store        *Store
	parent       *Set // of a scratch set
	memory, disk atomic.Int64
	failure      atomic.Pointer[error]
	taken        atomic.Int64 // of the room, with its scratch sets
	pinned       sync.RWMutex // read-locked by WhileInMemory, and locked to count an array that moves to disk

	mu       sync.Mutex // guards the rest
	inMemory []interface{ spill() error }
	built    []weak.Pointer[extent] // of its builders, and those of its scratch sets
}

// NewSet returns an empty set.
func (s *Store) NewSet() *Set { return &Set{store: s} }

// Scratch returns a set for arrays that are needed only while those of s are made. Its failures are those of s.
func (s *Set) Scratch() *Set {
	if s == nil {
		return nil
	}
	return &Set{store: s.store, parent: s.root()}
}

func (s *Set) root() *Set { return cmp.Or(s.parent, s) }

// take reports whether there is room in memory for so many bytes, and if so takes it.
func (s *Set) take(bytes int) bool {
	if s == nil {
		return true
	}
	fits := s.store.take(bytes)
	if fits {
		s.root().taken.Add(int64(bytes))
	}
	return fits
}

// TakeFixed takes room for something that cannot move to disk, unless it is over half of the share. The room of the
// moment does not decide, since a refusal lasts and other tables can make way.
func (s *Set) TakeFixed(bytes int) bool {
	if s == nil {
		return true
	}
	if int64(bytes) > s.store.share.Load()/2 {
		return false
	}
	s.store.room.Add(-int64(bytes))
	s.root().taken.Add(int64(bytes))
	return true
}

// newExtent is for a builder.
func (s *Set) newExtent() *extent {
	e, root := s.store.newExtent(), s.root()
	root.mu.Lock()
	defer root.mu.Unlock()
	root.built = append(root.built, weak.Make(e))
	return e
}

// Discard gives back at once what was taken to build the arrays, none of which may be read again.
func (s *Set) Discard() {
	s.store.room.Add(s.taken.Swap(0))
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, built := range s.built {
		if e := built.Value(); e != nil {
			e.release()
		}
	}
}

// WhileInMemory calls read only if all the arrays are in memory, and keeps them there until it returns.
func (s *Set) WhileInMemory(read func()) {
	if s != nil {
		if !s.pinned.TryRLock() {
			return
		}
		defer s.pinned.RUnlock()
	}
	if s.DiskBytes() == 0 {
		read()
	}
}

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
