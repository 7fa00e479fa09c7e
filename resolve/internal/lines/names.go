package lines

import (
	"regexp"
	"strings"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// functionName returns "" if any part of the name is out of reach.
func (s *search) functionName(sc *scope) string {
	d := sc.function.definitive()
	if d == nil {
		return ""
	}
	name := s.spell(d)
	if d.linkage == nil && d.name != nil && name != "" && sc.outOfLine != 0 && strings.ContainsAny(name, ":<") {
		// Identical functions may have been folded into one, so the symbol must look like ours.
		base, _, _ := strings.Cut(d.name.value, "<")
		if symbol, ok := s.symbol(sc.outOfLine); ok && strings.Contains(symbol, base) {
			return symbol
		}
	}
	return name
}

// definitive follows references to the declaration that decides the name. It is nil if they lead nowhere.
func (d *declaration) definitive() *declaration {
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

// spell names a definitive declaration as its symbol would be named.
func (s *search) spell(d *declaration) string {
	if d == nil {
		return ""
	}
	if !d.spelled {
		d.spelled = true // before the parents, which in a damaged file can lead back here
		if d.linkage != nil {
			// glibc calls its own functions through hidden aliases with this prefix.
			d.spelling = symtab.Demangle(strings.TrimPrefix(d.linkage.value, "__GI_"))
		} else {
			d.spelling = shorten(s.qualify(d))
		}
		s.hold(len(d.spelling))
	}
	return d.spelling
}

func (s *search) qualify(d *declaration) string {
	var name string
	switch {
	case d.name != nil:
		s.spend(len(d.name.value)) // any number of entries can share one long string
		name = demanglerSpelling(d.name.value)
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
	parent := s.spell(d.parent.definitive())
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

// demanglerSpelling rewrites GCC's names for integer types in template arguments: "long unsigned int".
func demanglerSpelling(name string) string {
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
