package spill

import (
	"container/heap"
	"iter"
	"slices"
)

// A Sorter sorts between these sizes in memory at a time.
const minRunBytes, maxRunBytes = 256 << 10, 1 << 20

// RunBytes returns that size, which follows the share.
func (s *Store) RunBytes() int { return min(max(int(s.share.Load()/32), minRunBytes), maxRunBytes) }

// Sorter sorts more items than fit in memory: it sorts them a run at a time, and merges the runs. It is for one goroutine.
type Sorter[T any] struct {
	set     *Set
	compare func(a, b T) int
	run     []T
	runLen  int
	runs    *Builder[T] // the full ones, one after another; nil until there is one
}

// NewSorter returns a sorter for the making of a set's arrays, which expects so many items. A failure shows in the set's Err.
func NewSorter[T any](set *Set, expected int, compare func(a, b T) int) *Sorter[T] {
	runBytes := maxRunBytes
	if set != nil {
		runBytes = set.store.RunBytes()
	}
	s := &Sorter[T]{set: set, compare: compare, runLen: runBytes / sizeOf[T]()}
	if s.run = make([]T, 0, min(expected, s.runLen)); expected > s.runLen {
		s.runs = NewBuilder[T](set.Scratch(), expected)
	}
	return s
}

// Len returns the number of items so far.
func (s *Sorter[T]) Len() int {
	if s.runs == nil {
		return len(s.run)
	}
	return s.runs.Len() + len(s.run)
}

// Add adds an item.
func (s *Sorter[T]) Add(item T) {
	if len(s.run) == s.runLen {
		if s.runs == nil {
			s.runs = NewBuilder[T](s.set.Scratch(), 2*len(s.run))
		}
		slices.SortFunc(s.run, s.compare)
		for _, sorted := range s.run {
			s.runs.Append(sorted)
		}
		s.run = s.run[:0]
	}
	s.run = append(s.run, item)
}

// Sorted yields all items in order. It ends the use of the sorter.
func (s *Sorter[T]) Sorted() iter.Seq[T] {
	slices.SortFunc(s.run, s.compare)
	if s.runs == nil {
		return slices.Values(s.run)
	}
	runs := s.runs.Finish()
	m := &merger[T]{compare: s.compare}
	if len(s.run) > 0 {
		m.cursors = append(m.cursors, &cursor[T]{items: s.run})
	}
	for from := 0; from < runs.Len(); from += s.runLen {
		c := &cursor[T]{runs: runs, next: from, end: from + s.runLen}
		c.refill()
		m.cursors = append(m.cursors, c)
	}
	heap.Init(m)
	return func(yield func(T) bool) {
		for len(m.cursors) > 0 && yield(m.cursors[0].items[0]) {
			first := m.cursors[0]
			if first.items = first.items[1:]; len(first.items) == 0 && !first.refill() {
				heap.Pop(m)
			} else {
				heap.Fix(m, 0)
			}
		}
	}
}

// cursor is what is left of one run.
type cursor[T any] struct {
	items     []T
	runs      *Array[T]
	next, end int // of what follows items there
}

func (c *cursor[T]) refill() bool {
	const readBytes = 8 << 10
	c.items = c.runs.Slice(c.next, min(c.next+readBytes/sizeOf[T](), c.end))
	c.next += len(c.items)
	return len(c.items) > 0
}

// merger is a heap of cursors, by their first items.
type merger[T any] struct {
	cursors []*cursor[T]
	compare func(a, b T) int
}

func (m *merger[T]) Len() int { return len(m.cursors) }
func (m *merger[T]) Less(i, j int) bool {
	return m.compare(m.cursors[i].items[0], m.cursors[j].items[0]) < 0
}
func (m *merger[T]) Swap(i, j int) { m.cursors[i], m.cursors[j] = m.cursors[j], m.cursors[i] }
func (m *merger[T]) Push(c any)    { m.cursors = append(m.cursors, c.(*cursor[T])) }
func (m *merger[T]) Pop() any {
	last := m.cursors[len(m.cursors)-1]
	m.cursors = m.cursors[:len(m.cursors)-1]
	return last
}
