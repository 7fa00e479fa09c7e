package top

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Style is what a text means. The terminal chooses how that looks.
type Style uint8

// The styles.
const (
	Plain    Style = iota
	Title          // the path
	Selected       // the row under the cursor, and the table that shows
	Strong
	Faint
	Hot  // a large share, or growth
	Warm // a share worth a look, or a fall
	Note // also a mark such as [unknown]
	Kernel
)

// Span is printable text in one style.
type Span struct {
	Text  string
	Style Style
}

// Line is a line of the screen. It is never wider than that.
type Line []Span

func (l Line) String() string {
	var b strings.Builder
	for _, span := range l {
		b.WriteString(span.Text)
	}
	return b.String()
}

// clipped cuts a line to a width.
func (l Line) clipped(cells int) Line {
	for i, span := range l {
		if w := width(span.Text); w <= cells {
			cells -= w
			continue
		}
		if strings.TrimSpace(span.Text) == "" {
			return append(l[:i], Span{spaces(cells), span.Style})
		}
		return append(l[:i], Span{keepStart(span.Text, cells), span.Style})
	}
	return l
}

// filled returns a text as a whole line of one style.
func (m *Model) filled(text string, style Style) Line {
	return Line{{text + spaces(m.width-width(text)), style}}
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Above the rows are the path, the summary, the tabs and the columns' names; below them a note and the status.
const linesAbove, linesBelow = 4, 2

func (m *Model) bodyHeight() int { return max(m.height-linesAbove-linesBelow, 1) }

// Render returns every line of the screen.
func (m *Model) Render() []Line {
	all := []Line{m.filled(m.title(), Title), m.summary(), m.tabLine()}
	var note Line
	switch {
	case m.overlay != nil:
		all = append(all[:1], m.overlayLines()...)
	case m.page == nil:
	case m.page.err != nil:
		all = append(all, m.paragraphs(Hot, "", m.page.err.Error())...)
	case len(m.page.rows)+len(m.page.stacks) == 0:
		all = append(all, m.paragraphs(Note, append([]string{""}, m.page.notes...)...)...)
	default:
		all, note = append(all, m.tableLines()...), m.noteLine()
	}
	above := max(m.height-linesBelow, 0)
	all = append(append(all, make([]Line, m.height)...)[:above], note, m.statusLine())[:m.height]
	for i := range all {
		all[i] = all[i].clipped(m.width)
	}
	return all
}

func (m *Model) path() string { return path.Join(m.source.Name, m.place.String()) }

// title shortens the longest elements of the path until it fits, so that its steps still show.
func (m *Model) title() string {
	const shortest = 12
	elements := strings.Split(printable(m.path()), "/")
	for most := m.width; most >= shortest && width(strings.Join(elements, "/")) > m.width; most-- {
		for i, element := range elements {
			if i > 0 && elements[i-1] == "image" {
				element = keepEnd(element, most)
			}
			if i == 0 || elements[i-1] != "time" {
				elements[i] = shorten(element, most)
			}
		}
	}
	return keepEnd(strings.Join(elements, "/"), m.width)
}

func (m *Model) summary() Line {
	if m.page == nil {
		return Line{{"reading" + string(Ellipsis), Faint}}
	}
	var parts []string
	a := m.page.about
	samples := fmt.Sprint(a.Samples, " samples")
	if a.Samples == 1 {
		samples = "1 sample"
	}
	switch {
	case m.page.err != nil || m.place.table == counters:
		return nil
	case m.place.table.isListing():
		parts = append(parts, samples+" in the method itself; total has its callees' too")
	default:
		parts = append(parts, samples+" of "+a.Event)
	}
	if a.Unit == "bytes" {
		parts = append(parts, a.format(float64(a.Value)))
	} else if a.Event != "" {
		parts = append(parts, fmt.Sprintf("%.2f %s", a.Rate, a.RateUnit))
	}
	if from, to, ok := strings.Cut(a.Time, ".."); ok {
		if day, _, _ := strings.Cut(from, "T"); strings.HasPrefix(to, day) {
			if to = strings.TrimPrefix(to, day+"T"); m.changes() {
				from = strings.TrimPrefix(from, day+"T")
			}
		}
		parts = append(parts, from+".."+to)
	}
	var state Span
	switch {
	case m.frozen != nil && m.changes():
		state = Span{"frozen  ", Note}
	case m.changes() && a.Event != "" && !a.Running:
		state = Span{"stopped  ", Note}
	}
	return Line{state, {printable(strings.Join(parts, ", ")), Plain}}
}

// tabLine scrolls so that the table that shows, and the one after it, are in sight.
func (m *Model) tabLine() Line {
	if m.place.table == counters {
		return Line{{"Enter chooses a counter", Faint}}
	}
	var line Line
	current := slices.Index(m.tabs, m.place.table)
	for i, t := range m.tabs {
		if i == current {
			line = append(line, Span{" " + string(t) + " ", Selected})
		} else if i < current {
			line = append(line, Span{" " + string(t), Faint})
		} else {
			line = append(line, Span{string(t) + " ", Faint})
		}
	}
	const ahead = 3
	first := 0
	for first < current && width(line[first:min(current+1+ahead, len(line))].String())+2 > m.width {
		first++
	}
	if current > 0 {
		line[current-1].Text += " "
	}
	if current >= 0 && current+1 < len(line) {
		line[current+1].Text = " " + line[current+1].Text
	}
	if first > 0 {
		return append(Line{{string(Ellipsis), Faint}}, line[first:]...)
	}
	return line
}

func (m *Model) paragraphs(style Style, texts ...string) (all []Line) {
	for _, text := range texts {
		if text == "" {
			all = append(all, nil)
		}
		for _, line := range wrap(printable(strings.TrimRight(text, " ")), m.width) {
			all = append(all, Line{{line, style}})
		}
	}
	return all
}

func (m *Model) overlayLines() []Line {
	o := m.overlay
	all := m.paragraphs(Plain, append([]string{""}, o.paragraphs...)...)
	o.first = max(min(o.first, len(all)-(m.height-1-linesBelow)), 0)
	return all[min(o.first, len(all)):]
}

func (m *Model) noteLine() Line {
	notes := m.page.notes
	if len(notes) == 0 {
		return nil
	}
	first, more := "# "+printable(notes[0]), ""
	if len(notes) > 1 {
		more = fmt.Sprintf(" (# shows all %d)", len(notes))
	} else if width(first) > m.width {
		more = " (# shows it)"
	}
	return Line{{keepStart(first, m.width-len(more)), Note}, {more, Faint}}
}

func (m *Model) statusLine() Line {
	switch {
	case m.prompt != nil:
		return Line{{m.prompt.label, Strong}, {keepEnd(printable(m.prompt.text), m.width-len(m.prompt.label)-1), Plain}, {" ", Selected}}
	case m.overlay != nil:
		return Line{{"Up and Down scroll; any other key returns", Faint}}
	case m.message != "":
		return Line{{printable(m.message), Strong}}
	}
	var position string
	if r, ok := m.selected(); ok {
		rows := len(m.rows)
		if m.search == "" {
			rows = max(rows, m.page.about.Rows)
		}
		position = fmt.Sprintf(" %d/%d", m.cursor+1, rows)
		if shown := m.layout(); m.search == "" && (m.cursor > 0 || m.pinned != "") {
			if name := printable(r.cells[len(r.cells)-1]); width(name) > shown[len(shown)-1].width {
				return m.withPosition(Span{shorten(strings.TrimSpace(name), m.width-len(position)), Plain}, position)
			}
		}
	}
	if m.search != "" {
		return m.withPosition(Span{m.searchSummary(), Strong}, position)
	}
	return m.withPosition(Span{m.hints(), Faint}, position)
}

func (m *Model) withPosition(left Span, position string) Line {
	left.Text = keepStart(left.Text, m.width-len(position))
	return Line{left, {spaces(m.width-width(left.Text)-len(position)) + position, Faint}}
}

func (m *Model) searchSummary() string {
	matches, share := 0, 0.0
	for _, r := range m.rows {
		if m.matches(r) {
			matches, share = matches+1, share+number(m.page.cell(r, "pct"))
		}
	}
	text := fmt.Sprintf("/%s: %d found", printable(m.search), matches)
	if matches > 0 && m.page.column("pct") >= 0 && m.place.table != stacks {
		text += fmt.Sprintf(", with %.1f%%", share)
	}
	return text + "; Esc clears"
}

func (m *Model) hints() string {
	var hints string
	switch t := m.place.table; {
	case t == activity && m.mark != "":
		hints = "move to the stretch's other end, and press Enter"
	case t == activity:
		hints = "Enter this time  Space start a stretch  Left back"
	case t.isListing():
		hints = "n next hot line  Enter source/asm  c callers  Left back"
	case t == stacks:
		hints = "Enter open/close  + hottest chain  r reverse  Left back"
	case m.page != nil && m.page.column("method") >= 0:
		hints = "Enter in  Left back  c callers  e callees  s source"
	default:
		hints = "Enter in  Left back  Tab tables  / search  A activity"
	}
	return "? keys  " + hints + "  q quit"
}
