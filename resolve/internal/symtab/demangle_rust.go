package symtab

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isRust recognises both of Rust's mangling schemes.
func isRust(mangled string) bool {
	_, isLegacy := legacyRustPath(mangled)
	return isLegacy || strings.HasPrefix(mangled, "_R")
}

func demangleRust(mangled string) (string, bool) {
	// The library's legacy demangler drops a leading underscore, and knows no escape beyond ASCII.
	if path, isLegacy := legacyRustPath(mangled); isLegacy {
		for i, part := range path {
			path[i] = unescapeRust(part)
		}
		return unwrapInherentImpl(strings.Join(path, "::")), true
	}
	name, ok := demangleV0(mangled)
	return unwrapInherentImpl(name), ok
}

// legacyRustPath splits a name of Rust's older scheme: a C++ nested name whose
// last part is a hash. It leaves out the hash and any suffix.
func legacyRustPath(mangled string) (path []string, ok bool) {
	rest, ok := strings.CutPrefix(mangled, "_ZN")
	if !ok || !strings.Contains(rest, "17h") {
		return nil, false
	}
	for rest != "E" && !strings.HasPrefix(rest, "E.") {
		text := strings.TrimLeft(rest, "0123456789")
		size, err := strconv.Atoi(rest[:len(rest)-len(text)])
		if err != nil || size == 0 || size > len(text) {
			return nil, false
		}
		path, rest = append(path, text[:size]), text[size:]
	}
	if len(path) < 2 {
		return nil, false
	}
	hash, ok := strings.CutPrefix(path[len(path)-1], "h")
	return path[:len(path)-1], ok && len(hash) == 16 && strings.Trim(hash, "0123456789abcdef") == ""
}

// unescapeRust decodes one part of a legacy name. From an unknown escape on, it is left as it is.
func unescapeRust(part string) string {
	if strings.HasPrefix(part, "_$") { // a part may not start with an escape, so the compiler adds this underscore
		part = part[1:]
	}
	var name strings.Builder
	for {
		plain, rest, _ := strings.Cut(part, "$")
		name.WriteString(strings.ReplaceAll(plain, "..", "::"))
		code, rest, closed := strings.Cut(rest, "$")
		r, known := rustEscape(code)
		if !closed || !known {
			return name.String() + part[len(plain):]
		}
		name.WriteRune(r)
		part = rest
	}
}

func rustEscape(code string) (rune, bool) {
	if hex, ok := strings.CutPrefix(code, "u"); ok {
		n, err := strconv.ParseUint(hex, 16, 31)
		return rune(n), err == nil && hex == strings.ToLower(hex) && utf8.ValidRune(rune(n)) && !unicode.IsControl(rune(n))
	}
	r, ok := map[string]rune{"SP": '@', "BP": '*', "RF": '&', "LT": '<', "GT": '>', "LP": '(', "RP": ')', "C": ','}[code]
	return r, ok
}

// unwrapInherentImpl turns <shop::Cart>::total into shop::Cart::total, so that
// a method has one name under both of Rust's schemes.
func unwrapInherentImpl(name string) string {
	if len(name) < 2 || name[0] != '<' || strings.ContainsRune("<[(&*!", rune(name[1])) {
		return name
	}
	depth := 0
	for i := range len(name) {
		switch c := name[i]; {
		case c == '<':
			depth++
		case c == ' ' && depth == 1: // "T as Trait", "dyn Trait"
			return name
		case c == '>' && name[i-1] != '-':
			if depth--; depth == 0 {
				return name[1:i] + name[i+1:]
			}
		}
	}
	return name
}
