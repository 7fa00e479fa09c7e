package symtab

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	// maxNodes bounds the walk over a name. Back-references let a short name
	// stand for an exponentially large tree.
	maxNodes = 10000
	// maxConversions bounds the templated conversion operators in a name. The
	// parser reads the arguments of each twice, so nesting them doubles its time.
	maxConversions = 6
)

func demangleCxx(mangled string) (string, bool) {
	if strings.Count(mangled, "cv") > maxConversions && strings.Count(mangled, "I") > maxConversions {
		return "", false
	}
	tree, err := demangle.ToAST(mangled, demangle.NoParams, demangle.NoABITags)
	if err != nil {
		return "", false
	}
	tree, name, ok := simplifiedText(tree)
	if ok {
		return name, name != ""
	}
	name = demangle.ASTToString(tree, demangle.MaxLength(printLimit), demangle.NoEnclosingParams, demangle.NoTemplateParams)
	return name, name != ""
}

// cxxParameters returns what follows the name in a signature, such as "(int) const", or "" if that is unknown.
func cxxParameters(mangled string) (parameters string) {
	defer func() {
		if recover() != nil { // the library panics on some malformed names
			parameters = ""
		}
	}()
	tree, err := demangle.ToAST(mangled, demangle.NoABITags, demangle.NoClones)
	if err != nil {
		return ""
	}
	for {
		switch n := tree.(type) {
		case *demangle.Special: // a thunk
			tree = n.Val
		case *demangle.Constraint:
			tree = n.Name
		case *demangle.EnableIf:
			tree = n.Type
		case *demangle.Typed:
			if _, parameters, ok := simplifiedText(withoutReturnType(n.Type)); ok {
				return parameters
			}
			return ""
		default:
			return ""
		}
	}
}

func withoutReturnType(function demangle.AST) demangle.AST {
	switch n := function.(type) {
	case *demangle.MethodWithQualifiers:
		return &demangle.MethodWithQualifiers{Method: withoutReturnType(n.Method), Qualifiers: n.Qualifiers, RefQualifier: n.RefQualifier}
	case *demangle.FunctionType:
		return &demangle.FunctionType{Args: n.Args}
	}
	return function
}

// simplifiedText applies simplifyNode to a tree, and prints it unless it is too large.
func simplifiedText(tree demangle.AST) (simplified demangle.AST, printed string, ok bool) {
	nodes := 0
	tooBig := func(demangle.AST) bool { nodes++; return nodes > maxNodes }
	plain := tree.Copy(func(node demangle.AST) demangle.AST {
		if nodes > maxNodes {
			return nil
		}
		return simplifyNode(node)
	}, tooBig)
	if plain != nil {
		tree = plain
	}
	if nodes > maxNodes {
		return tree, "", false
	}
	if printed = text(tree); len(printed) > maxName {
		return tree, "", false
	}
	// Twice, since the matches in "> > >" overlap.
	return tree, strings.ReplaceAll(strings.ReplaceAll(printed, "> >", ">>"), "> >", ">>"), true
}

func text(node demangle.AST) string {
	return demangle.ASTToString(node, demangle.MaxLength(printLimit))
}

// simplifyNode gives the form that a programmer would write for a node whose
// children are already in that form, or nil if the node needs no change.
func simplifyNode(node demangle.AST) demangle.AST {
	switch n := node.(type) {
	case *demangle.Typed: // a thunk's target, or the function around a lambda
		return n.Name
	case *demangle.Constraint:
		return n.Name
	case *demangle.EnableIf:
		return n.Type
	case *demangle.Qualified:
		if name := stdName(n); name == "__cxx11" || name == "__1" {
			return n.Scope
		}
	case *demangle.Template:
		return withoutDefaults(n)
	}
	return nil
}

// stdName returns x for the node std::x, and otherwise "".
func stdName(node demangle.AST) string {
	if q, ok := node.(*demangle.Qualified); ok {
		scope, _ := q.Scope.(*demangle.Name)
		name, _ := q.Name.(*demangle.Name)
		if scope != nil && name != nil && scope.Name == "std" {
			return name.Name
		}
	}
	return ""
}

// defaultArguments lists, by position, the std templates that a std template's
// arguments default to; "" is an argument with no default.
func defaultArguments(template string) []string {
	switch template {
	case "vector", "deque", "list", "forward_list":
		return []string{"", "allocator"}
	case "set", "multiset":
		return []string{"", "less", "allocator"}
	case "map", "multimap":
		return []string{"", "", "less", "allocator"}
	case "unordered_set", "unordered_multiset":
		return []string{"", "hash", "equal_to", "allocator"}
	case "unordered_map", "unordered_multimap":
		return []string{"", "", "hash", "equal_to", "allocator"}
	case "stack", "queue":
		return []string{"", "deque"}
	case "priority_queue":
		return []string{"", "vector", "less"}
	case "unique_ptr":
		return []string{"", "default_delete"}
	case "basic_string", "basic_stringbuf", "basic_stringstream", "basic_istringstream", "basic_ostringstream":
		return []string{"", "char_traits", "allocator"}
	case "basic_string_view", "basic_ios", "basic_istream", "basic_ostream", "basic_iostream",
		"basic_streambuf", "basic_filebuf", "basic_fstream", "basic_ifstream", "basic_ofstream":
		return []string{"", "char_traits"}
	}
	return nil
}

// withoutDefaults drops the trailing arguments of a standard template that are
// its defaults, so two different types never get one name.
func withoutDefaults(t *demangle.Template) demangle.AST {
	name := stdName(t.Name)
	defaults, args := defaultArguments(name), t.Args
	if len(args) != len(defaults) || len(args) == 0 {
		return nil
	}
	first := text(args[0])
	for last := len(args) - 1; defaults[last] != ""; last-- {
		arg, ok := args[last].(*demangle.Template)
		if !ok || stdName(arg.Name) != defaults[last] || len(arg.Args) != 1 {
			break
		}
		// A map's allocator is for its pairs; the standard allows no other.
		if defaults[last] != "allocator" && text(arg.Args[0]) != first {
			break
		}
		args = args[:last]
	}
	if alias, ok := strings.CutPrefix(name, "basic_"); ok && len(args) == 1 && first == "char" {
		return &demangle.Qualified{Scope: &demangle.Name{Name: "std"}, Name: &demangle.Name{Name: alias}}
	}
	return &demangle.Template{Name: t.Name, Args: args}
}
