package exported

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A method that satisfies one of the standard library's interfaces is shown by the use of its type.
var implicit = []string{"String", "Error", "Unwrap", "Write"}

// TestEachFunctionHasAnExampleOrIsDeprecated goes by names alone, within each package.
func TestEachFunctionHasAnExampleOrIsDeprecated(t *testing.T) {
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(publicDirs(t)))) {
		files, err := filepath.Glob(dir + "/*.go")
		must(t, err)
		var declared []*ast.FuncDecl
		shown := slices.Clone(implicit)
		for _, path := range files {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			must(t, err)
			isTest := strings.HasSuffix(path, "_test.go")
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					if !isTest && file.Name.Name != "main" && isPublic(node) {
						declared = append(declared, node)
					}
				case *ast.SelectorExpr:
					if isTest && strings.Contains(filepath.Base(path), "example") {
						shown = append(shown, node.Sel.Name)
					}
				}
				return true
			})
		}
		for _, function := range declared {
			if name := function.Name.Name; !slices.Contains(shown, name) && !strings.Contains(function.Doc.Text(), "\nDeprecated: ") {
				t.Errorf("%s: use %s in example_test.go, or mark it Deprecated", dir, name)
			}
		}
	}
}

func isPublic(function *ast.FuncDecl) bool {
	public := function.Name.IsExported()
	if function.Recv != nil {
		receiver := function.Recv.List[0].Type
		if pointer, ok := receiver.(*ast.StarExpr); ok {
			receiver = pointer.X
		}
		name, ok := receiver.(*ast.Ident)
		public = public && ok && name.IsExported()
	}
	return public
}
