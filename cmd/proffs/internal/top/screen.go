package top

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// screen is one place, and how the user has arranged it. Going back restores it whole.
type screen struct {
	place Place
	page  *Page // nil until it has been read
	rows  []row // those that show, in order

	cursor, first int
	pinned        string // the key of the row that the cursor follows, once it has been moved
	line          string // of the source, where the cursor starts
	mark          string // the key of the row of activity at which a stretch starts
	wantsAll      bool   // the cursor was sent to the end

	sortBy   string // a column; "" is the file's order
	reversed bool
	search   string
	toggled  map[uint64]bool
}

func (s *screen) selected() (row, bool) {
	if len(s.rows) == 0 {
		return row{}, false
	}
	return s.rows[s.cursor], true
}

func (s *screen) find(key string) int {
	return slices.IndexFunc(s.rows, func(r row) bool { return r.key == key })
}

// move puts the cursor on a row, or on the nearest. In the first row it stays there, whichever row that comes to be.
func (s *screen) move(to int) {
	s.cursor, s.pinned = max(min(to, len(s.rows)-1), 0), ""
	if r, ok := s.selected(); ok && (s.cursor > 0 || s.place.table == activity) {
		s.pinned = r.key
	}
}

func (s *screen) byTotal() bool { return strings.HasPrefix(s.sortBy, "total") }

// needsAllRows reports whether the rows that head/ keeps may not be those that come first here.
func (s *screen) needsAllRows() bool {
	ranked := s.sortBy == "" || s.sortBy == "pct" || s.byTotal() && s.place.base == ""
	return s.wantsAll || s.search != "" || s.reversed || !ranked || s.place.table == activity
}

func (s *screen) callTree() callTree {
	return callTree{outwards: (s.place.focus.name != "") != s.reversed, toggled: s.toggled}
}

// show takes a page that has been read.
func (s *screen) show(p *Page) {
	isFirst := s.page == nil || len(s.rows) == 0
	atEnd := isFirst || s.cursor == len(s.rows)-1 && s.mark == ""
	s.page = p
	s.arrange()
	switch {
	case s.place.table == activity && atEnd:
		s.move(len(s.rows) - 1)
	case !isFirst || len(s.rows) == 0:
	case s.place.table.isListing():
		atLine := slices.IndexFunc(s.rows, func(r row) bool {
			return s.line != "" && strings.HasPrefix(strings.TrimSpace(r.cells[3])+" ", s.line+" ")
		})
		if hot := s.hotRows(); atLine < 0 && len(hot) > 0 {
			atLine = hot[0]
		}
		s.move(atLine)
	case s.place.table == stacks && s.place.focus.name == "": // at the first choice, past a program's start-up
		s.move(slices.IndexFunc(s.rows, func(r row) bool { return !r.node.open }))
	}
}

// arrange searches and sorts the page's rows.
func (s *screen) arrange() {
	switch p := s.page; {
	case p == nil:
		return
	case p.err != nil:
		s.rows = nil
	case s.place.table == stacks:
		s.rows = s.callTree().rows(p)
	case s.place.table.isListing():
		s.rows = p.rows
	default:
		s.rows = slices.DeleteFunc(slices.Clone(p.rows), func(r row) bool { return !s.matches(r) })
		s.sort()
	}
	if i := s.find(s.pinned); i >= 0 {
		s.cursor = i
	}
	s.cursor = max(min(s.cursor, len(s.rows)-1), 0)
}

// sort puts the largest numbers first, whatever their sign, and names in order.
func (s *screen) sort() {
	if i := s.page.column(s.sortBy); i >= 0 {
		slices.SortStableFunc(s.rows, func(a, b row) int {
			if s.page.columns[i].numeric {
				return cmp.Compare(math.Abs(number(b.cells[i])), math.Abs(number(a.cells[i])))
			}
			return cmp.Compare(a.cells[i], b.cells[i])
		})
	}
	if s.reversed {
		slices.Reverse(s.rows)
	}
}

// sortColumn returns the name of the column that the rows go by.
func (s *screen) sortColumn() string {
	switch {
	case s.sortBy != "" || !s.place.table.isSortable() || len(s.page.columns) == 0:
		return s.sortBy
	case s.place.table == activity:
		return "time"
	case s.place.table == counters || s.place.table == spikes:
		return ""
	case s.place.base != "":
		return s.page.columns[0].name
	}
	return "pct"
}

// matches reports whether a row's names or ids have the search. Case counts only if that has a capital.
func (s *screen) matches(r row) bool {
	if s.search == "" {
		return true
	}
	anyCase := s.search == strings.ToLower(s.search)
	for i, c := range s.page.columns {
		if c.numeric && c.name != "pid" && c.name != "tid" {
			continue
		}
		cell := printable(r.cells[i])
		if anyCase {
			cell = strings.ToLower(cell)
		}
		if strings.Contains(cell, s.search) {
			return true
		}
	}
	return false
}

// hotRows returns the positions of the rows that have samples: by their own, and then by their total.
func (s *screen) hotRows() (hot []int) {
	weight := func(i int, name string) float64 { return number(s.page.cell(s.rows[i], name)) }
	for i := range s.rows {
		if weight(i, "samples")+weight(i, "total") > 0 {
			hot = append(hot, i)
		}
	}
	slices.SortStableFunc(hot, func(a, b int) int {
		return cmp.Or(cmp.Compare(weight(b, "pct"), weight(a, "pct")), cmp.Compare(weight(b, "total"), weight(a, "total")))
	})
	return hot
}

// jump goes to the next match of the search, or with none to the next hottest row. direction is 1 or -1.
func (s *screen) jump(direction int) {
	if s.search != "" {
		for n := range s.rows {
			if i := (s.cursor + direction*(n+1) + len(s.rows)) % len(s.rows); s.matches(s.rows[i]) {
				s.move(i)
				return
			}
		}
	} else if hot := s.hotRows(); len(hot) > 0 {
		s.move(hot[(slices.Index(hot, s.cursor)+direction+len(hot))%len(hot)])
	}
}

// marked returns the first and last rows of the stretch that is being chosen.
func (s *screen) marked() (first, last int) {
	if i := s.find(s.mark); i >= 0 {
		return min(i, s.cursor), max(i, s.cursor)
	}
	return s.cursor, s.cursor
}
