package top

import (
	"fmt"
	"slices"
)

// Key is a character, or one of the names below.
type Key string

// The keys that are not characters.
const (
	Up        Key = "Up"
	Down      Key = "Down"
	Left      Key = "Left"
	Right     Key = "Right"
	PageUp    Key = "PgUp"
	PageDown  Key = "PgDn"
	Home      Key = "Home"
	End       Key = "End"
	Enter     Key = "Enter"
	Escape    Key = "Esc"
	Backspace Key = "Backspace"
	Tab       Key = "Tab"
	BackTab   Key = "Backtab"
	EraseLine Key = "Ctrl-U"
	EraseWord Key = "Ctrl-W"
)

// binding is a line of the help, and what its keys do.
type binding struct {
	label, help string
	actions     map[Key]func()
}

func (m *Model) bindings() []binding {
	type keys = map[Key]func()
	by := func(rows int) func() { return func() { m.move(m.cursor + rows) } }
	tab := func(t table) func() { return func() { m.openTable(t) } }
	method := func(t table) func() { return func() { m.openMethod(t) } }
	both := func(less, more Key, do func(direction int)) keys {
		return keys{less: func() { do(-1) }, more: func() { do(1) }}
	}
	return []binding{
		{"j k", "move; also arrows, PgUp, PgDn", keys{
			Up: by(-1), "k": by(-1), Down: by(1), "j": by(1), PageUp: by(-m.bodyHeight()), PageDown: by(m.bodyHeight()),
		}},
		{"g G", "first, last row; also Home, End", keys{Home: by(-m.cursor), "g": by(-m.cursor), End: m.toEnd, "G": m.toEnd}},
		{"Enter", "into the row's view; also Right", keys{Enter: m.enter, Right: m.enter, "l": m.enter}},
		{"Left", "back; also Esc, Backspace", keys{Left: m.back, Backspace: m.back, "h": m.back, Escape: m.escape}},
		{"Tab", "next table; Shift-Tab goes back", both(BackTab, Tab, m.nextTable)},
		{"S C P", "services, containers, programs", keys{"S": tab(services), "C": tab(containers), "P": tab(programs)}},
		{"T I M", "threads, images, methods", keys{"T": tab(threads), "I": tab(images), "M": tab(methods)}},
		{"L F K", "lines, functions, stacks", keys{"L": tab(lines), "F": tab(functions), "K": tab(stacks)}},
		{"c e", "the method's callers, callees", keys{"c": method(callers), "e": method(callees)}},
		{"s a", "its source, its assembly", keys{"s": method(source), "a": method(asm)}},
		{"+ -", "open its call chains; close all", keys{"+": m.expand, "-": m.collapse}},
		{"u", "with or without its callees", keys{"u": m.toggleUnder}},
		{"d", "only the row's image", keys{"d": m.openImage}},
		{"o", "only your own code's frames", keys{"o": func() { m.replace(m.place.toggledOwn()) }}},
		{"< >", "sort by another column", both("<", ">", m.nextSort)},
		{"r", "reverse the order or the stacks", keys{"r": m.reverse}},
		{"/", "search; Esc clears it", keys{"/": m.askSearch}},
		{"n N", "next, previous match or hot line", both("N", "n", m.jump)},
		{"x", "change counter", keys{"x": m.openCounters}},
		{"w", "window: 5s, 1m, 10m, all", keys{"w": m.nextWindow}},
		{"A", "activity; Enter picks a time", keys{"A": tab(activity)}},
		{"Space", "there, start a longer stretch", keys{" ": m.toggleMark}},
		{"[ ]", "the stretch before, after", both("[", "]", func(direction int) { m.shiftTime(int64(direction)) })},
		{"b", "against the time before", keys{"b": m.toggleBefore}},
		{"p", "the past, or live again", keys{"p": m.togglePast}},
		{"f", "freeze, or go on", keys{"f": m.toggleFreeze}},
		{"R", "read again now", keys{"R": func() { m.page, m.rows = nil, nil }}},
		{":", "edit the path", keys{":": m.askPath}},
		{"#", "the row in full, and all notes", keys{"#": m.showDetails}},
		{"?", "these keys", keys{"?": m.showHelp}},
		{"q", "quit", nil},
	}
}

// Press acts on a key, and reports whether it asks to quit.
func (m *Model) Press(key Key) (quit bool) {
	m.message = ""
	switch {
	case m.prompt != nil:
		m.edit(key)
	case m.overlay != nil:
		scroll, ok := map[Key]int{Up: -1, "k": -1, Down: 1, "j": 1, PageUp: -m.bodyHeight(), PageDown: m.bodyHeight()}[key]
		if m.overlay.first += scroll; !ok {
			m.overlay = nil
		}
	case key == "q":
		return true
	default:
		all := m.bindings()
		if i := slices.IndexFunc(all, func(b binding) bool { return b.actions[key] != nil }); i >= 0 {
			all[i].actions[key]()
		} else {
			m.message = fmt.Sprintf("%s does nothing; ? lists the keys", key)
		}
	}
	return false
}

func (m *Model) escape() {
	if m.search == "" && m.mark == "" {
		m.back()
		return
	}
	if r, ok := m.selected(); ok {
		m.pinned = r.key
	}
	m.search, m.mark = "", ""
	m.arrange()
}

func (m *Model) toEnd() {
	m.move(len(m.rows) - 1)
	m.wantsAll = m.page != nil && m.page.about.Rows > len(m.page.rows)
}

func (m *Model) expand() {
	if r, ok := m.selected(); ok && r.node != nil {
		m.callTree().openHottest(r.node)
		m.arrange()
	} else {
		m.openMethod(stacks)
	}
}

func (m *Model) collapse() {
	clear(m.toggled)
	m.arrange()
}

// showHelp has two columns where they fit.
func (m *Model) showHelp() {
	const leftWidth, rightWidth = 40, 40
	var entries []string
	for _, b := range m.bindings() {
		entries = append(entries, fmt.Sprintf("%-*s", leftWidth, fmt.Sprintf("%-6s %s", b.label, b.help)))
	}
	m.overlay = &overlay{paragraphs: entries}
	if half := (len(entries) + 1) / 2; m.width >= leftWidth+rightWidth {
		for i, right := range entries[half:] {
			entries[i] += right
		}
		m.overlay.paragraphs = entries[:half]
	}
}

func (m *Model) showDetails() {
	text := []string{m.path(), ""}
	if r, ok := m.selected(); ok {
		for i, c := range m.page.columns {
			text = append(text, c.name+": "+r.cells[i])
		}
	}
	if m.page != nil {
		for _, note := range m.page.notes {
			text = append(text, "", "# "+note)
		}
	}
	m.overlay = &overlay{paragraphs: text}
}
