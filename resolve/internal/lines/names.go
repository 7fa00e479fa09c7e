package lines

import (
	"regexp"
	"strings"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// functionName returns "" if any part of the name is in a missing file or behind a broken reference.
func (s *search) functionName(sc *scope) string {
	d := sc.function.followOrigin()
	if d == nil {
		return ""
	}
	name := s.displayName(d)
	if d.linkage == nil && d.name != nil && name != "" && sc.outOfLine != 0 && strings.ContainsAny(name, ":<") {
		// Identical functions may have been folded into one, so the symbol must look like ours.
		base, _, _ := strings.Cut(d.name.value, "<")
		if symbol, ok := s.symbol(sc.outOfLine); ok && !symbol.Shared && strings.Contains(symbol.Name, base) {
			return symbol.Name
		}
	}
	return name
}

// followOrigin returns the last declaration of a chain of references, which has the name, or nil if the chain is broken.
func (d *declaration) followOrigin() *declaration {
	for range maxReferences {
		if !d.read {
			break
		}
		if d.origin == nil {
			return d
		}
		d = d.origin
	}
	return nil
}

// displayName returns the name that the function's demangled symbol would have. d comes from followOrigin.
func (s *search) displayName(d *declaration) string {
	if d == nil {
		return ""
	}
	if !d.named {
		d.named = true // set first: in a corrupt file, the chain of parents can be a cycle
		if d.linkage != nil {
			// glibc calls its own functions through hidden aliases with this prefix.
			d.fullName = symtab.Demangle(strings.TrimPrefix(d.linkage.value, "__GI_"))
		} else {
			d.fullName = shorten(s.qualify(d))
		}
		s.chargeMemory(len(d.fullName))
	}
	return d.fullName
}

func (s *search) qualify(d *declaration) string {
	var name string
	switch {
	case d.name != nil:
		s.chargeWork(len(d.name.value)) // any number of entries can share one long string
		name = normalizeIntegerTypes(d.name.value)
	case d.kind == namespaceKind:
		name = "(anonymous namespace)"
	case d.kind == classKind:
		name = unnamedClass
	}
	if name == "" || d.parent == nil {
		return name
	}
	// Neither a nested C function nor an extern "C" or no_mangle one has a qualified symbol.
	if d.kind == functionKind && d.parent.kind != classKind && (d.external || d.parent.kind != namespaceKind) {
		return name
	}
	parent := s.displayName(d.parent.followOrigin())
	if parent == "" {
		return ""
	}
	if outer, ok := strings.CutSuffix(parent, unnamedClass); ok && strings.HasPrefix(name, "operator()") {
		parent = outer + "{lambda}"
	}
	return parent + "::" + name
}

const unnamedClass = "{unnamed type}"

var gccIntegerType = regexp.MustCompile(`\b(long long|long|short)( unsigned)? int\b`)

// normalizeIntegerTypes rewrites GCC's "long unsigned int" in template arguments to the demangler's "unsigned long".
func normalizeIntegerTypes(name string) string {
	if !strings.Contains(name, " int") {
		return name
	}
	return gccIntegerType.ReplaceAllStringFunc(name, func(integer string) string {
		size, unsigned := strings.CutSuffix(strings.TrimSuffix(integer, " int"), " unsigned")
		if unsigned {
			return "unsigned " + size
		}
		return size
	})
}

// maxName is the length past which a symbol's name loses its template arguments.
const maxName = 1024

func shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	var short []byte
	depth, opened := 0, 0
	for i, c := range []byte(name) {
		switch {
		case c == '<':
			if depth++; depth == 1 {
				opened = i
			}
		case c == '>' && depth > 0:
			depth--
		case depth == 0:
			short = append(short, c)
		}
	}
	if depth > 0 { // operator<
		short = append(short, name[opened:]...)
	}
	return symtab.Demangle(string(short)) // cuts what is still too long
}
