// Package excerpt chooses which lines of a source file to show around those that have samples. It knows no language:
// indentation tells it where a block ends.
package excerpt

import (
	"regexp"
	"slices"
	"strings"
)

const (
	context      = 6   // lines before and after a wanted one
	longestBlock = 60  // lines shown of a block that a wanted line opens
	shortestGap  = 12  // fewer lines than this are not left out
	longestLine  = 400 // bytes; minified scripts have megabytes
	tabWidth     = 8
)

// Text is a source file. Its lines count from 1.
type Text struct {
	text   string
	starts []uint32 // of each line, and then the end
}

// Line is one line to show.
type Line struct {
	Number   int32
	Text     string // with tabs expanded; "" if the file has no such line
	AfterGap bool
}

// New splits a file of under 4 GB into lines. A byte-order mark and CRLF make no difference.
func New(text string) Text {
	t := Text{text: strings.TrimPrefix(text, "\ufeff"), starts: []uint32{0}}
	for line := range strings.Lines(t.text) {
		t.starts = append(t.starts, t.starts[len(t.starts)-1]+uint32(len(line)))
	}
	return t
}

// Len returns the number of lines.
func (t Text) Len() int { return len(t.starts) - 1 }

func (t Text) line(number int) string {
	if number < 1 || number > t.Len() {
		return ""
	}
	line := strings.TrimRight(t.text[t.starts[number-1]:t.starts[number]], " \t\r\n")
	if len(line) > longestLine {
		line = line[:longestLine] + "…"
	}
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(line, "\t")
		if expanded.WriteString(before); !found {
			return expanded.String()
		}
		expanded.WriteString(strings.Repeat(" ", tabWidth-expanded.Len()%tabWidth))
		line = after
	}
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// blockEnd returns the last of the lines after this one that are indented more. Some runtimes give only the line on
// which a function starts.
func (t Text) blockEnd(number int) int {
	end, depth := number, indent(t.line(number))
	for next := number + 1; next <= min(t.Len(), number+longestBlock); next++ {
		if line := t.line(next); indent(line) > depth {
			end = next
		} else if line != "" {
			break
		}
	}
	return end
}

// Around returns the wanted lines, whether or not the file has them, and those that it has nearby, in order.
func (t Text) Around(wanted []int32) []Line {
	var lines []Line
	shown := 0 // the last line of the file so far
	for _, number := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		if number < 1 || int(number) > t.Len() {
			lines = append(lines, Line{Number: number})
			continue
		}
		from, to := max(int(number)-context, shown+1), min(max(int(number)+context, t.blockEnd(int(number))+1), t.Len())
		gap := shown > 0 && from-shown > shortestGap
		if shown > 0 && !gap {
			from = shown + 1
		}
		for n := from; n <= to; n++ {
			lines = append(lines, Line{int32(n), t.line(n), gap && n == from})
			shown = n
		}
	}
	return lines
}

var definition = regexp.MustCompile(`^ *(?:class|def|async +def) +([\pL\pN_]+)`)

// Definitions returns the lines on which a Python function of that qualified name starts. Python tells profilers a
// function's file, but no line.
func (t Text) Definitions(name string) []int32 {
	wanted := strings.Split(strings.ReplaceAll(name, ".<locals>", ""), ".")
	var found []int32
	var indents []int
	var names []string // of the definitions that enclose a line
	for number := 1; number <= t.Len(); number++ {
		line := t.line(number)
		match := definition.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		depth, _ := slices.BinarySearch(indents, indent(line))
		indents, names = append(indents[:depth], indent(line)), append(names[:depth], match[1])
		if slices.Equal(names, wanted) {
			found = append(found, int32(number))
		}
	}
	return found
}
