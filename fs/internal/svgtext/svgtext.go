// Package svgtext fits any text into a picture.
package svgtext

import (
	"strings"
	"unicode/utf8"

	"github.com/proffs/proffs/fs/internal/text"
)

// CharWidth is that of 12px monospace, in pixels.
const CharWidth = 7.3

// notInXML holds the two printable characters that XML forbids.
var notInXML = strings.NewReplacer("\ufffe", `\357\277\276`, "\uffff", `\357\277\277`)

// Printable escapes as the tables do. The result still needs escaping for XML.
func Printable(name string) string { return notInXML.Replace(text.Escape(name, `\`)) }

// CharsIn returns how many characters fit.
func CharsIn(pixels float64) int { return int(pixels / CharWidth) }

// Shorten keeps the first characters of a long name.
func Shorten(name string, chars int) string {
	if utf8.RuneCountInString(name) <= chars {
		return name
	}
	return string([]rune(name)[:chars-1]) + "…"
}

// Wrap breaks a note into lines, after a space where there is one.
func Wrap(note string, chars int) []string {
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
