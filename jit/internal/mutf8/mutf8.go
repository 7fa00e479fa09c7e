// Package mutf8 reads modified UTF-8, in which a JVM keeps its names and logs them. NUL takes two bytes there, and a
// character beyond the basic plane is two surrogates of three bytes each.
package mutf8

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Decode returns ordinary UTF-8. Bytes that fit no form are kept as they are.
func Decode(raw []byte) string {
	if utf8.Valid(raw) {
		return string(raw)
	}
	unit := func(b []byte) rune { return rune(b[0]&0xf)<<12 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f) }
	text := make([]byte, 0, len(raw))
	for len(raw) > 0 {
		if len(raw) >= 2 && raw[0] == 0xc0 && raw[1] == 0x80 {
			text, raw = append(text, 0), raw[2:]
			continue
		}
		if len(raw) >= 6 && raw[0] == 0xed && raw[3] == 0xed {
			if r := utf16.DecodeRune(unit(raw), unit(raw[3:])); r != utf8.RuneError {
				text, raw = utf8.AppendRune(text, r), raw[6:]
				continue
			}
		}
		text, raw = append(text, raw[0]), raw[1:]
	}
	return string(text)
}
