package vm

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// decodeModifiedUTF8 decodes the JVM's form of UTF-8, in which NUL takes two bytes and a character beyond the basic
// plane is two surrogates of three bytes each. Bytes that fit no form are kept as they are.
func decodeModifiedUTF8(raw []byte) string {
	if utf8.Valid(raw) {
		return string(raw)
	}
	unit := func(b []byte) rune { return rune(b[0]&0xf)<<12 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f) }
	var text []byte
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

// className turns an internal name into one that is the same from run to run: a hidden class loses its address, and a
// lambda the serial number that JDK 17 gives it.
func className(internal string) string {
	if at := strings.LastIndex(internal, "+0x"); at > 0 && len(internal) > at+3 && strings.Trim(internal[at+3:], "0123456789abcdef") == "" {
		internal = internal[:at]
		if unnumbered := strings.TrimRight(internal, "0123456789"); strings.HasSuffix(unnumbered, "$$Lambda$") {
			internal = strings.TrimSuffix(unnumbered, "$")
		}
	}
	return strings.ReplaceAll(internal, "/", ".")
}

// sourcePath puts a source file's name in the directory of its class's package, as a source tree has it.
func sourcePath(internalClass, file string) string {
	if file == "" {
		return ""
	}
	return internalClass[:strings.LastIndexByte(internalClass, '/')+1] + file
}
