package aot

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// decodeName joins the surrogate pairs in which the JVM's form of UTF-8 writes a character beyond the basic plane.
func decodeName(raw []byte) string {
	if utf8.Valid(raw) {
		return string(raw)
	}
	unit := func(b []byte) rune { return rune(b[0]&0xf)<<12 | rune(b[1]&0x3f)<<6 | rune(b[2]&0x3f) }
	text := make([]byte, 0, len(raw))
	for len(raw) > 0 {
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

// methodName is the parts of "int java.lang.String.indexOf(int, int)".
type methodName struct{ result, class, method, parameters string }

// parseSignature reads a method as a map prints it, and as HotSpot's own perf maps do.
func parseSignature(signature string) (methodName, bool) {
	result, rest, _ := strings.Cut(signature, " ")
	open := strings.LastIndexByte(rest, '(')
	if open < 0 || !strings.HasSuffix(rest, ")") {
		return methodName{}, false
	}
	name, ok := parseBareName(rest[:open])
	name.result, name.parameters = result, rest[open:]
	return name, ok
}

// parseBareName reads "java.lang.String.indexOf".
func parseBareName(name string) (methodName, bool) {
	dot := strings.LastIndexByte(name, '.')
	if dot <= 0 || dot == len(name)-1 {
		return methodName{}, false
	}
	return methodName{class: name[:dot], method: name[dot+1:]}, true
}

// stable drops what differs from run to run: the address in a hidden class's name, as in
// "shop.Cart$$Lambda/0x800000011", and the serial number that older JDKs give a lambda.
func stable(name string) string {
	const mark = "/0x"
	before, after, hidden := strings.Cut(name, mark)
	if !hidden {
		return name
	}
	if unnumbered := strings.TrimRight(before, "0123456789"); strings.HasSuffix(unnumbered, "$$Lambda$") {
		before = strings.TrimSuffix(unnumbered, "$")
	}
	return before + strings.TrimLeft(after, "0123456789abcdef")
}
