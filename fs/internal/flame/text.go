package flame

import (
	"strings"
	"unicode/utf8"

	"github.com/proffs/proffs/fs/internal/text"
)

// maxNameChars is more than a tooltip can usefully show. Expanded C++ templates run to megabytes.
const maxNameChars = 1000

// notInXML holds the two printable characters that XML forbids.
var notInXML = strings.NewReplacer("\ufffe", `\357\277\276`, "\uffff", `\357\277\277`)

// printable escapes as the tables do.
func printable(name string) string { return notInXML.Replace(text.Escape(name, `\`)) }

func charsIn(pixels float64) int { return int(pixels / charWidth) }

// shorten keeps the first characters of a long name.
func shorten(name string, chars int) string {
	if utf8.RuneCountInString(name) <= chars {
		return name
	}
	return string([]rune(name)[:chars-1]) + "…"
}

// keepEnd keeps the last characters, or none if too few fit. Neighbours mostly begin with the same package or class.
func keepEnd(name string, chars int) string {
	const fewest = 3
	switch runes := []rune(name); {
	case len(runes) <= chars:
		return name
	case chars >= fewest:
		return "…" + string(runes[len(runes)-chars+1:])
	}
	return ""
}

// wrap breaks a note into lines, after a space where there is one.
func wrap(note string, chars int) []string {
	var lines []string
	for rest := []rune(note); len(rest) > 0; {
		line := string(rest[:min(chars, len(rest))])
		if space := strings.LastIndexByte(line, ' '); len(rest) > chars && space > 0 {
			line = line[:space+1]
		}
		lines = append(lines, line)
		rest = rest[utf8.RuneCountInString(line):]
	}
	return lines
}
