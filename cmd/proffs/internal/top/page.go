package top

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// allRows is more rows than any table has.
const allRows = 1<<31 - 1

// Request is what a screen needs read.
type Request struct {
	place Place
	rows  int
}

// Page is a file as it was read.
type Page struct {
	request Request
	err     error
	tabs    []table
	about   about
	notes   []string
	columns []column
	rows    []row
	stacks  []stack // in the place of rows
}

// about is the key `view` of a table under head/. A listing has only Samples.
type about struct {
	Event, Unit    string
	Running        bool
	Samples, Value uint64
	Rows           int
	From, To       int64
	Time           string
	Rate           float64
	RateUnit       string `json:"rate_unit"`
}

type column struct {
	name    string
	numeric bool
}

type row struct {
	cells   []string
	key     string // the same at the next read
	view    string // the path to its own, if it has one
	method  string // if it is about one
	heading bool   // of a listing: its last cell is all that it has
	node    *node
}

// cell returns a row's cell in the named column, or "".
func (p *Page) cell(r row, name string) string {
	if i := p.column(name); i >= 0 {
		return r.cells[i]
	}
	return ""
}

func (p *Page) column(name string) int {
	return slices.IndexFunc(p.columns, func(c column) bool { return c.name == name })
}

// number is 0 for a marker such as [other], or for a listing's dot.
func number(cell string) float64 {
	n, _ := strconv.ParseFloat(cell, 64)
	return n
}

// Err returns why the page could not be read.
func (p *Page) Err() error { return p.err }

// Load reads what a request asks for, and may block. The page before, if there is one, saves reading the tabs again.
func (s Source) Load(request Request, before *Page) *Page {
	p, at := &Page{request: request}, request.place
	if at.table == counters {
		p.err = p.loadCounters(s.Tree, at)
		return p
	}
	p.err = p.load(s.Tree)
	if before != nil && before.request.place == at {
		p.tabs = before.tabs
	} else {
		p.tabs = tabsOf(s.Tree, at)
	}
	return p
}

func (p *Page) load(tree Tree) error {
	at := p.request.place
	read := func(file string, parse func([]byte) error) error {
		content, err := tree.Read(path.Join(at.counterDir(), at.view(), file))
		if err != nil {
			return err
		}
		return parse(content)
	}
	switch {
	case at.table.isListing():
		return read(string(at.table), p.parseListing)
	case at.table == stacks: // it has neither notes nor a unit, so those come from a table
		if err := read("head/1/methods.json", p.parseTable); err != nil {
			return err
		}
		return read(string(at.table), p.parseStacks)
	}
	return read(fmt.Sprintf("head/%d/%s.json", p.request.rows, at.table), p.parseTable)
}

// tabsOf returns the tables that a place's view has. A view that cannot be listed has none, and its table says why.
func tabsOf(tree Tree, at Place) []table {
	names, _ := tree.List(path.Join(at.counterDir(), at.base))
	return slices.DeleteFunc(slices.Clone(allTables), func(t table) bool {
		if t.needsFocus() {
			return at.focus.name == "" || at.base != ""
		}
		return !slices.Contains(names, string(t))
	})
}

func (p *Page) parseTable(content []byte) error {
	var twin struct {
		Notes []string
		View  about
		Rows  []map[string]scalar
	}
	if err := json.Unmarshal(content, &twin); err != nil {
		return fmt.Errorf("reading the table: %w", err)
	}
	p.notes, p.about = twin.Notes, twin.View
	if p.findColumns(content); len(p.columns) == 0 && len(twin.Rows) > 0 {
		return errors.New("reading the table: it has no columns")
	}
	for _, members := range twin.Rows {
		p.addRow(members)
	}
	return nil
}

var member = pattern(`"([^"]+)": ("(?:[^"\\]|\\.)*"|[^,}]+)`)

// findColumns reads the first row, which is the second line, again: encoding/json loses the order of its members.
func (p *Page) findColumns(content []byte) {
	_, rows, _ := bytes.Cut(content, []byte("\n"))
	first, _, _ := bytes.Cut(rows, []byte("\n"))
	for _, m := range member().FindAllSubmatch(first, -1) {
		name := string(m[1])
		if name != "path" && name != "signature" && (!strings.HasSuffix(name, "value") || p.showsValue()) {
			p.columns = append(p.columns, column{name: name})
		}
	}
	if i := p.column("value"); i > 0 && i == len(p.columns)-1 { // the last column is for names
		p.columns = slices.Insert(p.columns[:i], 1, p.columns[i])
	}
}

func (p *Page) addRow(members map[string]scalar) {
	r := row{cells: make([]string, len(p.columns)), view: members["path"].text, method: members["method"].text}
	for i := range p.columns {
		value := members[p.columns[i].name]
		r.cells[i] = value.text
		p.columns[i].numeric = p.columns[i].numeric || value.numeric
	}
	if signature := members["signature"].text; signature != "" {
		r.cells[len(r.cells)-1] = signature
	}
	if r.key = r.view; r.key == "" {
		r.key = members["image"].text + "\x00" + members["file:line"].text + "\x00" + r.cells[len(r.cells)-1]
	}
	p.rows = append(p.rows, r)
}

// showsValue reports whether the column value says more than the others: bytes, or time that is no CPU's.
func (p *Page) showsValue() bool {
	return (p.about.Unit == "bytes" || p.about.Event == "wait") && !strings.HasPrefix(p.request.place.base, "against")
}

// scalar is a JSON string, a number as it was written, or null.
type scalar struct {
	text    string
	numeric bool
}

func (s *scalar) UnmarshalJSON(text []byte) error {
	switch {
	case string(text) == "null":
	case text[0] != '"':
		s.text, s.numeric = string(text), true
	case bytes.IndexByte(text, '\\') < 0:
		s.text = string(text[1 : len(text)-1])
	default:
		return json.Unmarshal(text, &s.text)
	}
	return nil
}

var listingRow = pattern(`^\s*(\S+)\s+(\S+)\s+(\S+) ?(.*)`)

// parseListing reads source or asm: notes, a header, and rows among headings.
func (p *Page) parseListing(content []byte) error {
	for line := range strings.Lines(string(content)) {
		comment, isComment := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "# ")
		fields, key := listingRow().FindStringSubmatch(comment), strconv.Itoa(len(p.rows))
		switch {
		case p.columns == nil && fields != nil && fields[1] == "samples" && fields[2] == "pct":
			p.columns = []column{{"samples", true}, {"pct", true}, {"total", true}, {name: fields[4]}}
		case p.columns == nil:
			p.notes = append(p.notes, comment)
		case isComment || fields == nil:
			p.rows = append(p.rows, row{cells: []string{"", "", "", comment}, key: key, heading: true})
		default:
			p.rows = append(p.rows, row{cells: fields[1:], key: key})
			p.about.Samples += uint64(number(fields[1]))
		}
	}
	return nil
}

func (p *Page) loadCounters(tree Tree, at Place) error {
	names, err := tree.List(path.Join(at.root, string(counters)))
	p.columns = []column{{name: "name"}}
	if at.root != pastRoot { // where a status reads all that is kept
		p.columns = []column{{"samples", true}, {name: "state"}, {name: "event"}, {name: "name"}}
	}
	for _, name := range names {
		at.counter = name
		status := map[string]string{}
		if at.root != pastRoot {
			content, _ := tree.Read(path.Join(at.counterDir(), "status")) // it may have been deleted since
			for line := range strings.Lines(string(content)) {
				key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
				status[key] = value
			}
		}
		status["name"] = name
		r := row{key: name, view: name}
		for _, c := range p.columns {
			r.cells = append(r.cells, status[c.name])
		}
		p.rows = append(p.rows, r)
	}
	return err
}
