package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
)

// keyPath identifies a key of the config, as it is spelled there, so that its line can be found.
type keyPath struct {
	table string // "counter", "export", or "" for the top of the file
	index int    // among the tables of that name
	key   string // "" is the table itself
}

// lineError is an error that has been given its line.
type lineError struct {
	file string
	line int
	err  error
}

func (e lineError) Error() string { return fmt.Sprintf("%s:%d: %v", e.file, e.line, e.err) }

func (e lineError) Unwrap() error { return e.err }

// errorAt adds the file and a key's line to an error, unless it has them.
func (f *File) errorAt(at keyPath, err error) error {
	if _, hasLine := errors.AsType[lineError](err); hasLine {
		return err
	}
	return lineError{f.name, f.lineOf(at), err}
}

func (f *File) explainSyntax(err error) error {
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	at, lines := syntax.Position, strings.Split(f.text, "\n")
	upToIt := lines[:max(1, min(at.Line, len(lines)))]
	problem := syntax.Message + `; the config is TOML, with lines such as history = "1h"`
	if pasted := explainPaste(upToIt[len(upToIt)-1]); pasted != "" {
		problem = pasted
	} else if mayEndInSecret(upToIt) && !strings.HasPrefix(syntax.Message, "Key '") { // all other messages may quote a value
		problem = fmt.Sprintf(`not valid TOML at column %d, which is not shown as it may be a secret; `+
			`text goes in quotes, as in url = "http://localhost:4318" and headers = { Authorization = "Bearer …" }`, at.Col)
	}
	return lineError{f.name, at.Line, errors.New(problem)}
}

// explainPaste names what a web page or a word processor has left in a line that does not parse, if anything.
func explainPaste(line string) string {
	line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), " #")
	switch {
	case strings.Contains(line, "\r"):
		return "lines end in CR alone, which TOML forbids; save the file with LF or CRLF"
	case strings.Contains(line, "```"):
		return "``` is Markdown, not TOML; remove this line, and the one like it at the end"
	case strings.ContainsAny(line, "“”„‘’"):
		return `this line has curly quotes; use straight ones, as in "1h"`
	case strings.ContainsAny(line, "\u00a0\u202f\u200b"):
		return "this line has a no-break or invisible space, as text from a web page may; type its spaces again"
	}
	return ""
}

// lineOf finds the line where a key starts. The TOML library does not say, so ever longer prefixes of the file are
// decoded until one holds the key. A prefix that does not parse ends inside a value.
func (f *File) lineOf(at keyPath) int {
	number, end, start := 0, 0, 0
	for line := range strings.Lines(f.text) {
		number, end = number+1, end+len(line)
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if start == 0 {
			start = number
		}
		var top table
		if _, err := toml.Decode(strings.TrimRight(f.text[:end], "\r\n"), &top); err != nil {
			continue
		}
		if at.isIn(top) {
			break
		}
		start = 0
	}
	return start
}

func (p keyPath) isIn(top table) bool {
	if p.table == "" {
		_, found := top[p.key]
		return found
	}
	for key, value := range top {
		if list, _ := tables(value); fold(key) == p.table && len(list) > p.index {
			_, found := list[p.index][p.key]
			return found || p.key == ""
		}
	}
	return false
}
