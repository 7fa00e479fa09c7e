package top

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Ellipsis stands for what is cut from a text.
const Ellipsis = '…'

func isPlain(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

// printable writes as \ooo all that a terminal would act on or not show, as the text of a report does.
func printable(s string) string {
	if isPlain(s) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		// A mark with nothing before it would join the cell to its left.
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) && (b.Len() > 0 || !unicode.IsMark(r)) {
			b.WriteRune(r)
		} else {
			for _, c := range []byte(s[:size]) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
		}
		s = s[size:]
	}
	return b.String()
}

// pattern compiles at the first use, as the daemon is the same program.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var octal = pattern(`\\[0-3][0-7][0-7]`)

// unescape returns the bytes of a name from a report.
func unescape(name string) string {
	return octal().ReplaceAllStringFunc(name, func(escape string) string {
		c, _ := strconv.ParseUint(escape[1:], 8, 8) // the pattern has checked it
		return string([]byte{byte(c)})
	})
}

// width returns the number of cells that a printable text takes.
func width(s string) int {
	if isPlain(s) {
		return len(s)
	}
	return uniseg.StringWidth(s)
}

// split cuts a text after as many characters as fit in some cells.
func split(s string, cells int) (start, rest string) {
	if isPlain(s) {
		cells = min(max(cells, 0), len(s))
		return s[:cells], s[cells:]
	}
	for rest = s; rest != ""; {
		_, after, w, _ := uniseg.FirstGraphemeClusterInString(rest, -1)
		if cells -= w; cells < 0 {
			break
		}
		rest = after
	}
	return s[:len(s)-len(rest)], rest
}

// keepStart cuts a text's end to fit.
func keepStart(s string, cells int) string {
	if width(s) <= cells {
		return s
	} else if cells <= 0 {
		return ""
	}
	start, _ := split(s, cells-1)
	return start + string(Ellipsis)
}

// keepEnd cuts a text's start to fit.
func keepEnd(s string, cells int) string {
	over := width(s) - cells
	if over <= 0 {
		return s
	} else if cells <= 0 {
		return ""
	}
	_, rest := split(s, over+1)
	if width(rest) >= cells { // the cut fell inside a wide character
		_, rest, _, _ = uniseg.FirstGraphemeClusterInString(rest, -1)
	}
	return string(Ellipsis) + rest
}

var (
	innerArguments = pattern(`<[^<>]{2,}>`)
	// qualified matches a path, or a name inside a package or a class, but not a compiler's suffix such as .isra.0.
	qualified = pattern(`/|\\\pL|::|\.[\p{Lu}(<]`)
)

// shorten fits a name. One in a package or a directory keeps its end, and any other its start. Template arguments go first.
func shorten(name string, cells int) string {
	if width(name) <= cells {
		return name
	}
	if strings.Contains(name, "::") {
		const cut = "\x00" // no printable name has one
		for innerArguments().MatchString(name) {
			name = innerArguments().ReplaceAllString(name, cut)
		}
		name = strings.ReplaceAll(name, cut, "<"+string(Ellipsis)+">")
	}
	if width(name) <= cells || !qualified().MatchString(name) {
		return keepStart(name, cells)
	}
	end := keepEnd(name, cells)
	separators := `.$\`
	if strings.Contains(end, "/") {
		separators = "/"
	}
	if i := strings.IndexAny(end, separators); i > 0 && i < len(end)/3 { // half a package's name is only noise
		return string(Ellipsis) + end[i+1:]
	}
	return end
}

// wrap breaks a text into lines, at spaces where it can.
func wrap(s string, cells int) (wrapped []string) {
	for s != "" {
		line, rest := split(s, max(cells, 4))
		if space := strings.LastIndexByte(line, ' '); rest != "" && space > 0 {
			line, rest = line[:space], s[space+1:]
		}
		wrapped, s = append(wrapped, line), rest
	}
	return wrapped
}
