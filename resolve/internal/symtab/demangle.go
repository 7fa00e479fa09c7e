package symtab

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// maxMangled bounds the demangler's time, which grows faster than its input.
	maxMangled = 4096
	// maxName is the longest name returned. A longer one first loses its
	// template arguments, so that the method at its end stays in sight.
	maxName = 1024
	// printLimit, a power of two, stops printing just past maxName.
	printLimit = 11
)

// Demangle turns a C++ or Rust linkage name into a method name: no parameters,
// return type, hash, ABI tag, symbol version or clone suffix. Any other name,
// and one that is malformed, comes back as it is, cut to a bounded length.
func Demangle(linkageName string) string {
	if isMangled(linkageName) && len(linkageName) <= maxMangled {
		mangled, _, _ := strings.Cut(linkageName, "@")
		if name, ok := demangled(mangled); ok {
			return shorten(name)
		}
	}
	return shorten(linkageName)
}

// signature is Demangle with a C++ function's parameters, unless they make the name too long.
func signature(linkageName string) string {
	name := Demangle(linkageName)
	mangled, _, _ := strings.Cut(linkageName, "@")
	if _, isRust := legacyRust(mangled); isRust || !strings.HasPrefix(mangled, "_Z") || name == shorten(linkageName) {
		return name
	}
	if parameters := cxxParameters(mangled); len(name)+len(parameters) <= maxName {
		return name + parameters
	}
	return name
}

func isMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

func demangled(mangled string) (name string, ok bool) {
	// The library panics on some malformed names.
	defer func() {
		if recover() != nil {
			name, ok = "", false
		}
	}()
	if path, isLegacy := legacyRust(mangled); isLegacy {
		mangled = path
	} else if !strings.HasPrefix(mangled, "_R") {
		return demangleCxx(mangled)
	}
	name, err := demangle.ToString(mangled, demangle.NoParams, demangle.MaxLength(printLimit))
	if err == nil && len(name) > maxName {
		name, err = demangle.ToString(mangled, demangle.NoParams, demangle.MaxLength(printLimit), demangle.NoTemplateParams)
	}
	return unwrapInherentImpl(name), err == nil && name != ""
}

// legacyRust recognises Rust's older scheme, a C++ nested name whose last part
// is a hash, and returns it without any suffix.
func legacyRust(mangled string) (string, bool) {
	const hashLen = len("17h0123456789abcdefE")
	if end := strings.LastIndex(mangled, "E."); end > 0 {
		mangled = mangled[:end+1]
	}
	if !strings.HasPrefix(mangled, "_ZN") || !strings.HasSuffix(mangled, "E") || len(mangled) < hashLen {
		return "", false
	}
	hash, ok := strings.CutPrefix(mangled[len(mangled)-hashLen:], "17h")
	return mangled, ok && strings.TrimLeft(hash, "0123456789abcdef") == "E"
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

func shorten(name string) string {
	const mark = "..."
	if len(name) <= maxName {
		return name
	}
	return strings.ToValidUTF8(name[:maxName-len(mark)], "") + mark
}

// TrimClone removes the suffixes that compilers give to the parts and
// specialised copies of a function, as in parse.isra.0.cold. It is not for Go's
// names: main.cold is a function of its own there.
func TrimClone(name string) string {
	for {
		rest := strings.TrimRight(name, "0123456789")
		if numbered, ok := strings.CutSuffix(rest, "."); ok {
			rest = numbered
		} else {
			rest = name
		}
		dot := strings.LastIndexByte(rest, '.')
		if dot <= 0 {
			return name
		}
		switch rest[dot+1:] {
		case "cold", "isra", "constprop", "part", "llvm", "lto_priv", "localalias", "clone", "specialized", "__uniq", "__part":
			name = rest[:dot]
		default:
			return name
		}
	}
}
