package lines

import (
	"cmp"
	"slices"
)

// scope is a non-inlined (physical) function or an inlined call that covers at least one query.
type scope struct {
	function  *declaration
	caller    *scope // nil for a physical function
	depth     int
	callFile  uint64
	callLine  int32
	outOfLine uint64 // the address of a physical copy of the function in the same unit, or 0
}

// findScopes assigns each query to the first unit that covers it.
func (s *search) findScopes() {
	covers := s.readAranges()
	for left := len(s.queries); left > 0 || s.linkedByGold; {
		u := s.main.nextUnit()
		if u == nil {
			return
		}
		if covered, listed := covers[u.offset]; listed && !covered {
			continue
		}
		if table := s.searchUnit(u, nil); table != nil {
			left -= len(table.queries)
		}
		s.main.readDeclarationsInUnit(u)
	}
}

// searchUnit finds the scopes of the queries that u covers, and returns their table, or nil if there are none.
// A split unit is given the table of its skeleton, and any other nil.
func (s *search) searchUnit(u *unit, table *lineTable) *lineTable {
	var scopes []*scope
	copies := map[uint64]uint64{} // the offset of an abstract function to the address of a physical copy
	for path := range u.entries() {
		e := &path[len(path)-1]
		if len(path) == 1 {
			if !u.isSplit {
				table = s.assignQueries(u, e)
			}
			if table == nil {
				return nil
			}
			continue
		}
		if e.kind == functionKind {
			e.scope = nil
			s.recordOutOfLineCopy(u, e, copies)
			s.recordSharers(u, path)
		} else if e.kind != inlinedKind || e.scope == nil {
			continue
		}
		if e.scope = s.enterScope(u, path, table); e.scope != nil {
			scopes = append(scopes, e.scope)
		}
	}
	for _, sc := range scopes {
		if origin := sc.function.origin; sc.caller != nil && origin != nil && origin.file == u.file {
			sc.outOfLine = copies[origin.offset]
		}
	}
	return table
}

// assignQueries gives the unit the queries in its ranges that no earlier unit took. It returns nil if
// the unit need not be searched.
func (s *search) assignQueries(u *unit, root *entry) *lineTable {
	var t *lineTable
	for low, high := range s.ranges(u, root) {
		within := s.queries.within(low, high)
		s.chargeWork(len(within))
		for _, p := range within {
			if p.table != nil && !s.wantsSharers(p) {
				continue
			}
			if t == nil {
				t = &lineTable{unit: u, offset: root.at[atLineTable].number, files: map[uint64]*sourceFile{}}
			}
			if p.table == nil {
				p.table, t.queries = t, append(t.queries, p)
			}
		}
	}
	if t == nil {
		return nil
	}
	slices.SortFunc(t.queries, func(a, b *query) int { return cmp.Compare(a.vaddr, b.vaddr) })
	t.compDir = u.requestString(&root.at[atCompDir])
	if t.dwoName = u.requestString(&root.at[atDwoName]); t.dwoName != nil {
		s.skeletons = append(s.skeletons, t)
	}
	if root.has(atLineTable) && len(t.queries) > 0 {
		s.tables = append(s.tables, t)
	}
	return t
}

// maxCopies bounds the out-of-line copies remembered for one unit. They only improve the names of lambdas.
const maxCopies = 1 << 17

func (s *search) recordOutOfLineCopy(u *unit, e *entry, copies map[uint64]uint64) {
	if s.symbol == nil || len(copies) == maxCopies {
		return
	}
	if file, origin := u.target(&e.at[atOrigin]); file == u.file {
		for low := range s.ranges(u, e) {
			copies[origin] = low
			break
		}
	}
}

// enterScope moves the queries that the last entry of path covers from the enclosing scope into a new one.
// It returns nil if there are none.
func (s *search) enterScope(u *unit, path []entry, table *lineTable) *scope {
	e := &path[len(path)-1]
	var inner *scope
	for low, high := range s.ranges(u, e) {
		within := table.queries.within(low, high)
		s.chargeWork(len(within))
		for _, p := range within {
			if p.scope != e.scope {
				continue
			}
			if inner == nil {
				inner = s.newScope(u, path, table)
			}
			p.scope = inner
		}
	}
	return inner
}

func (s *search) newScope(u *unit, path []entry, table *lineTable) *scope {
	s.chargeMemory(recordBytes)
	e := &path[len(path)-1]
	sc := &scope{function: u.declare(path), caller: e.scope, callFile: noFile}
	if sc.caller == nil {
		return sc
	}
	sc.depth, sc.callLine = sc.caller.depth+1, int32(e.at[atCallLine].number)
	if e.has(atCallFile) {
		sc.callFile = e.at[atCallFile].number
		table.files[sc.callFile] = nil
	}
	return sc
}
