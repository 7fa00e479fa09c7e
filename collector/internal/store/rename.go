package store

import (
	"slices"
	"sort"
)

// Rename gives a key a new location in all its samples, folded ones too. It reports whether the key is known.
func (s *Store) Rename(key Key, l Location) bool {
	id, ok := s.findLocation(key)
	if ok {
		*s.tables.Locations.edit(id) = s.locationEntry(key, l)
		s.rebuilding.noteLocation(id)
		if int(id) < s.series.locations {
			s.series.end()
		}
	}
	return ok
}

// LargestKey returns that of the keys that the store holds.
func (s *Store) LargestKey() Key { return s.largestKey }

// Replace rewrites the history from since on: each use of a key in by becomes the last of its spans that starts at
// or before the sample's time, and stays if there is none. Spans are in time order. It reports whether any key is known.
func (s *Store) Replace(since Time, by map[Key][]Span) bool {
	spans := make(map[LocationID][]Span)
	for key, list := range by {
		if id, ok := s.findLocation(key); ok {
			spans[id] = list
		}
	}
	if len(spans) == 0 {
		return false
	}
	s.rebuilding.noteReplace(since, by)
	replaced := replacedStack{storedStack: storedStack{tables: &s.tables}, by: spans}
	untouched := make([]bool, s.tables.Stacks.Len())
	next := s.folded
	for c := range s.tables.History.Chunks {
		chunk, first := &s.tables.History.Chunks[c], next
		next += len(chunk.Rows)
		if chunk.Latest < since {
			continue
		}
		copied := false
		for i, row := range chunk.Rows {
			if row.Time < since || untouched[row.Stack] {
				continue
			}
			if !replaced.load(row.Stack, row.Time) {
				untouched[row.Stack] = true
			} else if stack := s.stack(&replaced, row.Truncated(), s.tables.Tasks.At(row.Task).TID); stack != row.Stack {
				if !copied {
					chunk.Rows, copied = append(make([]Row, 0, cap(chunk.Rows)), chunk.Rows...), true
				}
				chunk.Rows[i].Stack = stack
				if first+i < s.series.Rows {
					s.series.end()
				}
			}
		}
	}
	return true
}

// replacedStack is a stored stack with spans put in.
type replacedStack struct {
	storedStack
	by    map[LocationID][]Span
	spans []*Span // by frame; nil where the location stays
}

// load reports whether the stack uses any replaced key, at whatever time.
func (r *replacedStack) load(stack StackID, at Time) (uses bool) {
	r.storedStack.load(stack)
	r.spans = slices.Grow(r.spans[:0], r.Len())[:r.Len()]
	clear(r.spans)
	for i, location := range r.locations {
		if spans := r.by[location]; len(spans) > 0 {
			uses = true
			if n := sort.Search(len(spans), func(n int) bool { return spans[n].From > at }); n > 0 {
				r.spans[i] = &spans[n-1]
			}
		}
	}
	return uses
}

func (r *replacedStack) Key(i int) Key {
	if span := r.spans[i]; span != nil {
		return span.Key
	}
	return r.storedStack.Key(i)
}

func (r *replacedStack) Location(i int) Location {
	if span := r.spans[i]; span != nil {
		return span.Location
	}
	return r.storedStack.Location(i)
}
