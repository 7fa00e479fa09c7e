package lines

import (
	"slices"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// When gold folds a static function into an identical one, it drops the symbol, but points the function's DWARF at
// the copy that it keeps. So in a file that gold linked, every unit that covers a query is searched for functions.

// maxSharers bounds that search, since gold also points each unit's copy of an inline function at the one it keeps.
const maxSharers = 8

func (s *search) wantsSharers(q *query) bool { return s.linkedByGold && len(q.sharers) < maxSharers }

// recordSharers adds the function at the end of path to each query that it covers.
func (s *search) recordSharers(u *unit, path []entry) {
	if !s.linkedByGold {
		return
	}
	for low, high := range s.ranges(u, &path[len(path)-1]) {
		within := s.queries.within(low, high)
		s.chargeWork(len(within))
		for _, q := range within {
			if s.wantsSharers(q) {
				q.sharers = append(q.sharers, u.declare(path))
			}
		}
	}
}

// sharedName returns "a|b" if q is in code that several functions share. DWARF's lines and inlined calls there are
// those of only one of them.
func (s *search) sharedName(q *query) (string, bool) {
	if name, ok := s.foldedStatics(q); ok || s.symbol == nil {
		return name, ok
	}
	symbol, _ := s.symbol(q.vaddr)
	return symbol.Name, symbol.Shared
}

// foldedStatics finds the different functions that cover q, if one is static. The symbols tell of all other folding.
func (s *search) foldedStatics(q *query) (string, bool) {
	if len(q.sharers) < 2 {
		return "", false
	}
	var names []string
	anyStatic := false
	for _, function := range q.sharers {
		d := function.followOrigin()
		if name := s.displayName(d); name != "" && !slices.Contains(names, name) {
			names, anyStatic = append(names, name), anyStatic || !d.external
		}
	}
	if len(names) < 2 || !anyStatic {
		return "", false
	}
	name := symtab.SharedName(names, len(q.sharers) == maxSharers)
	s.chargeMemory(len(name))
	return name, true
}
