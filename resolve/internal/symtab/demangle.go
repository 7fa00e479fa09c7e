package symtab

import "strings"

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
func signature(linkageName string) string { return withParameters(Demangle(linkageName), linkageName) }

func withParameters(name, linkageName string) string {
	mangled, _, _ := strings.Cut(linkageName, "@")
	if name == shorten(linkageName) || isRust(mangled) {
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
	if isRust(mangled) {
		return demangleRust(mangled)
	}
	return demangleCxx(mangled)
}

func shorten(name string) string { return shortenTo(name, maxName) }

func shortenTo(name string, limit int) string {
	const mark = "..."
	if len(name) <= limit {
		return name
	}
	return strings.ToValidUTF8(name[:limit-len(mark)], "") + mark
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
