// Package text lays out tables and status lines, as text and as JSON, so that no name can add a row, shift a column
// or move a terminal's cursor.
package text

import (
	"encoding/binary"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Unprintable reports whether a decoded character is invalid UTF-8, or would act on a terminal instead of showing.
func Unprintable(r rune, size int) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// phpName matches a method in a namespace, or a function in one that does not start with a small letter. Escaped, it
// could be neither read nor searched for. No digit follows its backslashes, so none can be taken for an escape.
var phpName = regexp.MustCompile(strings.ReplaceAll(`^([\p{Lu}\p{Lo}]W*(\\[\pL_]W*)+|[\pL_]W*(\\[\pL_]W*)+::W+)$`, "W", `[\pL\pM\pN_]`))

// Escape writes unprintable characters and the ASCII characters in special as \ooo, except in a name of PHP's.
func Escape(s, special string) string {
	if isPlain(s, ' ') && !containsByteOf(s, special) || strings.Contains(s, `\`) && phpName.MatchString(s) {
		return s
	}
	var escaped []byte
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if Unprintable(r, size) || size == 1 && strings.IndexByte(special, s[i]) >= 0 {
			escaped = append(escaped, s[copied:i]...)
			for _, b := range []byte(s[i : i+size]) {
				escaped = fmt.Appendf(escaped, `\%03o`, b)
			}
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return string(append(escaped, s[copied:]...))
}

// isPlain reports whether a text has only printable ASCII from least on, and no backslash, and is not empty. It looks at
// eight bytes at a time. Adding 1 sets the top bit of DEL, and a subtraction that of a byte which is too low.
func isPlain(s string, least uint64) bool {
	const ones = 0x0101010101010101
	marks := func(word uint64) uint64 {
		return word | (word + ones) | (word - least*ones) | (word ^ '\\'*ones - ones)
	}
	var seen uint64
	if len(s) < 8 {
		for _, b := range []byte(s) {
			seen |= marks(uint64(b))
		}
		return s != "" && seen&0x80 == 0
	}
	for seen = marks(binary.LittleEndian.Uint64([]byte(s[len(s)-8:]))); len(s) > 8; s = s[8:] {
		seen |= marks(binary.LittleEndian.Uint64([]byte(s[:8])))
	}
	return seen&(0x80*ones) == 0
}

func containsByteOf(s, special string) bool {
	for _, b := range []byte(special) {
		if strings.IndexByte(s, b) >= 0 {
			return true
		}
	}
	return false
}

// Sentence makes a message for people one printable line.
func Sentence(s string) string { return Escape(s, "") }

// word escapes a name for any column but the last.
func word(s string) string {
	if s == "" {
		return `\000`
	}
	return Escape(s, `\ `)
}

// rest escapes a name for the last column. Only spaces at its ends are escaped, since no reader could see them.
func rest(s string) string {
	if s == "" {
		return word(s)
	}
	if !isPlain(s, ' ') {
		s = Escape(s, `\`)
	}
	if inner, ok := strings.CutPrefix(s, " "); ok {
		s = `\040` + inner
	}
	if inner, ok := strings.CutSuffix(s, " "); ok {
		s = inner + `\040`
	}
	return s
}

// AppendField adds a `key value` line.
func AppendField(b []byte, key, value string) []byte {
	b = append(b, word(key)...)
	if value != "" {
		b = append(append(b, ' '), rest(value)...)
	}
	return append(b, '\n')
}

// Frame escapes a method for a line of folded stacks.
func Frame(s string) string { return Escape(rest(s), ";") }
