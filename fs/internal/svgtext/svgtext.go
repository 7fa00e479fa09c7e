// Package svgtext fits any text into a picture.
package svgtext

import (
	"strings"

	"github.com/proffs/proffs/fs/internal/text"
)

// CharWidth is that of 12px monospace, in pixels.
const CharWidth = 7.3

// notInXML holds the two printable characters that XML forbids.
var notInXML = strings.NewReplacer("\ufffe", `\357\277\276`, "\uffff", `\357\277\277`)

// Printable escapes as the tables do. The result still needs escaping for XML.
func Printable(name string) string {
	if name = text.Escape(name, `\`); strings.Contains(name, "\xef\xbf") { // as both start; Replace would copy every name
		return notInXML.Replace(name)
	}
	return name
}

// CharsIn returns how many characters fit.
func CharsIn(pixels float64) int { return int(pixels / CharWidth) }

// FirstWide is the first of the characters that are given the room of two. Few before it are wide, and many after it
// come from another font than the monospaced one.
const FirstWide = 0x2e80

// fitting returns the longest start of a text that takes the room of at most so many characters.
func fitting(s string, chars int) string {
	if len(s) <= chars {
		return s
	}
	for i, r := range s {
		if chars--; r >= FirstWide {
			chars--
		}
		if chars < 0 {
			return s[:i]
		}
	}
	return s
}

// Fits reports whether a text takes the room of at most so many characters.
func Fits(s string, chars int) bool { return len(fitting(s, chars)) == len(s) }

// Shorten keeps the first characters of a long name.
func Shorten(name string, chars int) string {
	if Fits(name, chars) {
		return name
	}
	return fitting(name, chars-1) + "…"
}

// Wrap breaks a note into lines, after a space where there is one. chars must be at least 2.
func Wrap(note string, chars int) []string {
	var lines []string
	for note != "" {
		line := fitting(note, chars)
		if space := strings.LastIndexByte(line, ' '); line != note && space > 0 {
			line = line[:space+1]
		}
		lines, note = append(lines, line), note[len(line):]
	}
	return lines
}
