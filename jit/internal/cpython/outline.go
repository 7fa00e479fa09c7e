package cpython

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// outline is the scopes of a source file, by line. An entry holds from its line up to the next one's.
type outline []scope

type scope struct {
	line    int32
	prefix  string // of the qualified names of what is made here, such as "Cart.total.<locals>."
	defines string // the function or class whose statement starts here, at its first decorator if it has any
}

// maxPrefixBytes keeps a file of deeply nested long names from taking much memory.
const maxPrefixBytes = 1024

var definition = regexp.MustCompile(`^(?:async\s+)?(def|class)\s+([^\s(:\[\\]+)`)

func (o outline) qualify(name string, line int32) string {
	i, exact := slices.BinarySearchFunc(o, line, func(s scope, line int32) int { return cmp.Compare(s.line, line) })
	switch {
	case strings.HasPrefix(name, "<") && exact: // a lambda or a comprehension
		return o[i].prefix + name
	case strings.HasPrefix(name, "<") && i > 0:
		return o[i-1].prefix + name
	case exact && o[i].defines == name:
		return o[i].prefix + name
	}
	return name
}

func parseOutline(source []byte) (o outline) {
	type block struct {
		indent int
		prefix string
	}
	open, decorated := []block{{indent: -1}}, int32(0)
	for line, text := range statements(bytes.TrimPrefix(source, []byte("\uFEFF"))) {
		statement := bytes.TrimLeft(text, " \t\f")
		indent := len(text) - len(statement)
		for indent <= open[len(open)-1].indent {
			open = open[:len(open)-1]
		}
		prefix := open[len(open)-1].prefix
		if len(prefix) > maxPrefixBytes || len(o) > maxOutlineEntries {
			return nil
		}
		if statement[0] == '@' {
			decorated = cmp.Or(decorated, line)
		} else if match := definition.FindSubmatch(statement); match != nil {
			name, inner := string(match[2]), "."
			if string(match[1]) == "def" {
				inner = ".<locals>."
			}
			o = append(o, scope{cmp.Or(decorated, line), prefix, name})
			open, decorated = append(open, block{indent, prefix + name + inner}), 0
		} else if len(o) == 0 || o[len(o)-1].prefix != prefix {
			o = append(o, scope{line: line, prefix: prefix})
		}
	}
	return o
}

// statements yields the number and the text of each line that starts a statement. Those that go on within brackets, in
// a string or after a backslash do not.
func statements(source []byte) func(yield func(int32, []byte) bool) {
	return func(yield func(int32, []byte) bool) {
		var state lexer
		number := int32(0)
		for line := range bytes.Lines(source) {
			number++
			line = bytes.TrimRight(line, "\r\n")
			if rest := bytes.TrimLeft(line, " \t\f"); !state.goesOn() && len(rest) > 0 && rest[0] != '#' && !yield(number, line) {
				return
			}
			state.read(line)
		}
	}
}

// lexer is what one line leaves open for the next.
type lexer struct {
	brackets  int
	quote     []byte
	backslash bool
}

func (l *lexer) goesOn() bool { return l.brackets > 0 || l.quote != nil || l.backslash }

func (l *lexer) read(line []byte) {
	l.backslash = false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\':
			i++
			l.backslash = i == len(line)
		case l.quote != nil:
			if bytes.HasPrefix(line[i:], l.quote) {
				i, l.quote = i+len(l.quote)-1, nil
			}
		case c == '#':
			return
		case c == '"' || c == '\'':
			if l.quote = line[i : i+1]; bytes.HasPrefix(line[i:], []byte{c, c, c}) {
				l.quote, i = line[i:i+3], i+2
			}
		case c == '(' || c == '[' || c == '{':
			l.brackets++
		case c == ')' || c == ']' || c == '}':
			l.brackets--
		}
	}
}
