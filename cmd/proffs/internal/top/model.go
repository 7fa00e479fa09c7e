// Package top is the model of `proffs top`: where the user is in the tree, what each key does there, and the lines that
// show it. It knows no terminal, and only Source.Load does I/O. Package terminal runs it:
//
//	m.Wants() → source.Load → m.Show        m.Press(key)        m.Render()
//
// Each screen is one file of the tree, so all that top shows can be read with cat.
package top

import (
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/proffs/proffs/fs"
)

// Model is the state of a run. It is for one goroutine.
type Model struct {
	source        Source
	width, height int

	screen
	history []screen
	tabs    []table // of the latest page, so that they stay while the next is read

	frozen  *freeze // nil unless it is
	message string  // until the next key
	prompt  *prompt
	overlay *overlay
}

// prompt is a line that is being typed.
type prompt struct {
	label, text string
	changed     func(text string) // may be nil
	done        func(text string)
}

// overlay is a text in the place of the table.
type overlay struct {
	paragraphs []string
	first      int
}

// New starts at a place.
func New(source Source, at Place) *Model {
	return &Model{source: source, width: 80, height: 24, screen: screen{place: at, toggled: map[uint64]bool{}}}
}

// Resize sets the size in cells.
func (m *Model) Resize(width, height int) { m.width, m.height = width, height }

// Live reports whether the page should be read again as time passes.
func (m *Model) Live() bool { return m.changes() && m.frozen == nil }

func (m *Model) changes() bool {
	return m.source.Mounted() && m.place.root == "" && m.place.table != counters
}

// Wants returns what the screen should show, and the page that it has, if any. stale says that the page will not do.
func (m *Model) Wants() (request Request, has *Page, stale bool) {
	request = Request{m.place, allRows}
	if m.Live() && !m.needsAllRows() { // read only what can soon be seen, as it is read again and again
		height := max(m.height, 1)
		request.rows = ((m.cursor+m.bodyHeight())/height + 1) * height
	}
	return request, m.page, m.page == nil || request.rows > m.page.request.rows && m.page.about.Rows > len(m.page.rows)
}

// Show takes a page that has been read, unless the user has gone elsewhere or frozen the screen since.
func (m *Model) Show(p *Page) {
	if _, _, stale := m.Wants(); p.request.place != m.place || m.frozen != nil && !stale {
		return
	}
	if m.show(p); len(p.tabs) > 0 {
		m.tabs = p.tabs
	}
	if m.wantsAll && p.request.rows == allRows {
		m.wantsAll = false
		m.move(len(m.rows) - 1)
	}
}

// open goes to a place, from which back returns.
func (m *Model) open(at Place) {
	const longestHistory = 100
	if at != m.place {
		m.history = append(m.history[max(len(m.history)-longestHistory, 0):], m.screen)
		m.replace(at)
	}
}

// replace goes to a place. The same table of other samples keeps its order, its search and its row.
func (m *Model) replace(at Place) {
	next := screen{place: at, toggled: map[uint64]bool{}}
	if was := m.place; at.table == was.table && at.focus.name == was.focus.name {
		next.search, next.pinned = m.search, m.pinned
		if at.base == was.base {
			next.sortBy, next.reversed = m.sortBy, m.reversed
		}
	}
	m.screen = next
}

func (m *Model) back() {
	if len(m.history) == 0 {
		m.message = "this is the first screen; q quits"
		return
	}
	m.screen, m.history = m.history[len(m.history)-1], m.history[:len(m.history)-1]
	if m.page != nil && len(m.page.tabs) > 0 {
		m.tabs = m.page.tabs
	}
}

// enter goes into the selected row's view.
func (m *Model) enter() {
	r, ok := m.selected()
	at := m.place
	switch {
	case !ok:
	case r.node != nil:
		m.toggled[r.node.id] = !r.node.open
		m.arrange()
	case at.table == counters:
		m.chooseCounter(r)
	case at.table.isOverTime():
		m.chooseTime()
	case at.table == source:
		m.open(at.showing(asm))
	case at.table == asm:
		m.open(at.showing(source))
	case at.table == lines:
		place := m.page.cell(r, "file:line")
		m.openMethod(source)
		m.line = place[strings.LastIndexByte(place, ':')+1:]
	case at.table == callers || at.table == callees:
		m.openMethod(at.table)
	case r.method != "":
		m.enterMethod(r)
	case r.view == "":
		m.message = "this row has no view of its own"
	case slices.Contains([]table{services, containers, cgroups}, at.table):
		m.open(at.narrowed(r.view).showing(programs))
	default:
		m.open(at.narrowed(r.view).showing(methods))
	}
}

// enterMethod opens what explains the row's figure: who causes its own samples, or where its total goes.
func (m *Model) enterMethod(r row) {
	at := m.place
	at.focus, at.base = m.focusOf(r), ""
	switch {
	case r.method == "[unknown]" && at.table == methods:
		at.focus.under, at.table = false, functions
	case m.byTotal() || m.page.cell(r, "samples") == "0":
		at.table = callees
	default:
		at.focus.under, at.table = false, callers
	}
	m.open(at)
}

func (m *Model) focusOf(r row) focus {
	f := focus{name: fs.Element(unescape(r.method)), function: strings.HasPrefix(r.method, "0x")}
	if own, err := ParsePlace(r.view); err == nil && own.focus.name != "" {
		f = own.focus
	}
	// The image's base name makes a path that one can read, unless another image has it too.
	image := m.page.cell(r, "image")
	isNamesake := func(other row) bool {
		return other.view != "" && m.page.cell(other, "image") == image && !strings.HasPrefix(other.view, "image/"+f.image+"/")
	}
	if image != "" && !slices.ContainsFunc(m.page.rows, isNamesake) {
		f.image = fs.Element(unescape(image))
	}
	f.under = true
	return f
}

// openMethod opens a table about the selected row's method, or else about the one in focus.
func (m *Model) openMethod(t table) {
	at := m.place
	if r, ok := m.selected(); ok && r.method != "" && r.method != "-" {
		at.focus = m.focusOf(r)
	}
	if at.focus.name == "" {
		m.message = "choose a method first: M lists them"
		return
	}
	at.base = ""
	m.open(at.showing(t))
}

// openImage narrows the view to the selected row's image.
func (m *Model) openImage() {
	r, ok := m.selected()
	if !ok || m.page.cell(r, "image") == "" {
		m.message = "this row has no image"
		return
	}
	at := m.place
	at.focus = focus{}
	m.open(at.narrowed("image/" + fs.Element(unescape(m.page.cell(r, "image")))).showing(methods))
}

func (m *Model) openTable(t table) {
	if m.place.base != "" && !slices.Contains(m.tabs, t) {
		m.message = "a comparison has no " + string(t) + "; b ends it"
		return
	}
	m.open(m.place.showing(t))
}

// nextTable keeps the time, so that going round the tabs changes nothing.
func (m *Model) nextTable(direction int) {
	if at := m.place; len(m.tabs) > 0 && at.table != counters {
		at.table = m.tabs[(slices.Index(m.tabs, at.table)+direction+len(m.tabs))%len(m.tabs)]
		m.replace(at)
	}
}

func (m *Model) openCounters() {
	m.open(m.place.showing(counters))
	m.pinned = m.place.counter
}

// chooseCounter returns to the screen before, with the row's counter.
func (m *Model) chooseCounter(r row) {
	at := m.place.showing(methods)
	// The latest seconds say little of a counter that has stopped, or of memory that is held for long.
	whole := m.page.cell(r, "state") == "stopped" || m.page.cell(r, "event") == "heap"
	if len(m.history) > 0 {
		m.back()
		at = m.place
	}
	if at.counter = r.view; whole && at.time == liveWindow {
		at.time, at.base = "", ""
	}
	m.open(at)
}

func (m *Model) toggleUnder() {
	at := m.place
	if at.focus.name == "" || at.table == callees || at.table.isListing() {
		m.message = "u is for a method's callers, stacks, lines, threads and the like"
		return
	}
	at.focus.under = !at.focus.under
	m.replace(at)
}

func (m *Model) nextSort(direction int) {
	if !m.place.table.isSortable() || len(m.rows) == 0 {
		m.message = "these rows cannot be sorted"
		return
	}
	shown := m.layout()
	at := slices.IndexFunc(shown, func(f field) bool { return f.name == m.sortColumn() })
	m.sortBy, m.reversed = shown[(max(at, 0)+direction+len(shown))%len(shown)].name, false
	m.move(0)
	m.arrange()
}

func (m *Model) reverse() {
	m.reversed = !m.reversed
	clear(m.toggled)
	m.move(0)
	m.arrange()
}

func (m *Model) askSearch() {
	search := func(text string) {
		if m.search = text; m.place.table.isSortable() {
			m.move(0)
			m.arrange()
		} else if r, ok := m.selected(); ok && !m.matches(r) {
			m.jump(1)
		}
	}
	m.prompt = &prompt{label: "search: ", changed: search, done: search}
}

func (m *Model) askPath() {
	m.prompt = &prompt{label: "path: ", text: m.place.String(), done: func(text string) {
		at, err := ParsePlace(strings.TrimPrefix(strings.TrimSpace(text), m.source.Name+"/"))
		if err != nil {
			m.overlay = &overlay{paragraphs: []string{err.Error()}}
			return
		}
		m.open(at)
	}}
}

// edit gives a key to the prompt.
func (m *Model) edit(key Key) {
	p := m.prompt
	switch {
	case key == Enter:
		m.prompt = nil
		p.done(p.text)
		return
	case key == Escape:
		m.prompt, p.text = nil, ""
	case key == Backspace:
		_, size := utf8.DecodeLastRuneInString(p.text)
		p.text = p.text[:len(p.text)-size]
	case key == EraseLine:
		p.text = ""
	case key == EraseWord:
		p.text, _ = path.Split(strings.TrimSuffix(p.text, "/"))
	case utf8.RuneCountInString(string(key)) == 1:
		p.text += string(key)
	}
	if p.changed != nil {
		p.changed(p.text)
	}
}
