package flame

import (
	"bytes"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/svgtext"
)

// maxNameChars is more than a tooltip can usefully show. Expanded C++ templates run to megabytes.
const maxNameChars = 1000

const leftOutName = "[left out]"

// marks explains what takes the place of names that are not known.
var marks = map[string]string{
	view.UnknownName:   "no reliable name was found for this code",
	"[ambiguous]":      "the address may have held either of two methods",
	view.TruncatedName: "the outer callers are not known",
	view.OtherName:     "rare stacks that were folded to save memory",
	"[outside]":        "processes outside proffs's PID namespace",
	"[guest]":          "time in a KVM guest",
	leftOutName:        "rare calls that did not fit in this file; a narrower view has more",
}

// name is a frame's printable texts.
type name struct {
	full, image      string
	plain            string // full, without generic arguments
	class, method    int    // where those start in plain
	mark             string // its key in marks, or ""
	library, leftOut bool
}

func newName(f view.Frame) name {
	n := name{full: svgtext.Printable(f.Method), image: svgtext.Shorten(svgtext.Printable(f.Image), maxNameChars)}
	if marks[f.Method] != "" {
		if n.mark = f.Method; f.Method == view.UnknownName && f.Image != f.Method {
			n.full += " " + path.Base(n.image)
		}
	}
	n.full, n.plain = svgtext.Shorten(n.full, maxNameChars), svgtext.Shorten(withoutGenerics(n.full), maxNameChars)
	n.class, n.method = lastParts(n.plain)
	return n
}

// fit returns the longest form of a name that fits, or else the start of the shortest.
func (n *name) fit(chars int) string {
	const fewest = 3
	if chars < fewest {
		return ""
	}
	for _, form := range []string{n.full, n.plain, n.plain[n.class:]} {
		if svgtext.Fits(form, chars) {
			return form
		}
	}
	return svgtext.Shorten(n.plain[n.method:], chars)
}

func isWordByte(b byte) bool {
	return b == '_' || b >= utf8.RuneSelf || unicode.IsLetter(rune(b)) || unicode.IsDigit(rune(b))
}

// withoutGenerics drops the arguments of C++'s templates and of the generics of Rust, Go and .NET, the trait in Rust's
// <Type as Trait>::method, and the package in [new java.lang.String].
func withoutGenerics(name string) string {
	if class, ok := strings.CutPrefix(name, "[new "); ok {
		return "[new " + class[strings.LastIndexByte(class, '.')+1:]
	}
	if !strings.ContainsAny(name, "<[") {
		return name
	}
	if end := closing(name); name[0] == '<' && end > 0 && strings.HasPrefix(name[end:], "::") {
		self, _, _ := strings.Cut(name[1:end-1], " as ")
		name = self + name[end:]
	}
	var plain []byte
	for i := 0; i < len(name); i++ {
		before := name[:i]
		turbofish := name[i] == '<' && strings.HasSuffix(before, "::") && !strings.HasPrefix(name[i:], "<impl ")
		if name[i] != '<' && name[i] != '[' || i == 0 || !isWordByte(name[i-1]) && !turbofish || strings.HasSuffix(before, "operator") {
			plain = append(plain, name[i])
			continue
		}
		length := closing(name[i:])
		if length == 0 {
			return string(plain) + name[i:]
		}
		if i += length - 1; turbofish {
			plain = bytes.TrimSuffix(plain, []byte("::"))
		}
	}
	return string(plain)
}

// closing returns the length of the brackets that a text starts with, or 0 if they are never closed.
func closing(s string) int {
	depth := 0
	for i := range len(s) {
		switch {
		case s[i] == '<' || s[i] == '[':
			depth++
		case s[i] == ']' || s[i] == '>' && !strings.HasSuffix(s[:i], "-"):
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// lastParts returns where the last two parts of a qualified name start. A name of C's has one part, and so keeps its start.
func lastParts(name string) (class, method int) {
	switch function, file, inFile := strings.Cut(name, "@"); {
	case name == "" || name[0] == '[':
		return 0, 0
	case strings.Contains(name, "|") && !strings.Contains(name, "operator|"): // no part of a|b may pass for the whole
		return 0, 0
	case inFile && file != "" && strings.IndexByte("(<{", name[0]) >= 0: // <module>@app.py
		return 0, len(function) + 1
	}
	separators := `.:#\/`
	if strings.HasPrefix(name, "Java_") { // JNI
		separators = "_"
	}
	depth := 0
	for i := 0; i < len(name)-1 && name[i] != '@' && !strings.HasPrefix(name[method:], "operator "); i++ {
		switch b := name[i]; {
		case b == '(' || b == '<' || b == '{':
			depth++
		case b == ')' || b == '>' || b == '}':
			depth--
		case depth == 0 && i > 0 && name[i-1] != '.' && strings.IndexByte(separators, b) >= 0 && standsAlone(name[i+1:]):
			class, method = method, i+1
		}
	}
	return class, method
}

// standsAlone reports whether the rest of a name says something without the part before it. A closure, a constructor
// of Java's and the suffix of a compiler's clone do not.
func standsAlone(rest string) bool {
	if !isWordByte(rest[0]) && rest[0] != '~' && !strings.HasPrefix(rest, "(*") || unicode.IsDigit(rune(rest[0])) || strings.HasPrefix(rest, "operator()") {
		return false
	}
	part, _, _ := strings.Cut(rest, ".")
	switch word := strings.TrimRight(part, "0123456789"); word {
	case "func", "gowrap", "deferwrap":
		return word == part
	case "isra", "constprop", "part", "cold", "llvm":
		return false
	}
	return true
}
