// Package exported holds the test of a promise: a Go name that a release has exported stays, with its type.
package exported

import (
	"cmp"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the list of exported names")

const (
	root   = "../../../.."
	module = "github.com/proffs/proffs"
	list   = "testdata/exported.txt"
)

func TestExportedNamesAreListed(t *testing.T) {
	var got []string
	packages := publicPackages(t)
	public := byAliases(packages)
	for _, pkg := range packages {
		for _, line := range declarations(pkg) {
			got = append(got, public(line))
		}
	}
	slices.Sort(got)
	if *update {
		must(t, os.WriteFile(list, []byte(strings.Join(got, "\n")+"\n"), 0o644))
	}
	listed, err := os.ReadFile(list)
	must(t, err)
	want := strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' || r == '\r' })
	const rewrite = "go test ./cmd/proffs/internal/exported -update"
	if gone := without(want, got); gone != "" {
		t.Errorf("a released line of %s may never go or change, and these have:\n%s\n"+
			"Restore them. Only if no release had them, run: %s", list, gone, rewrite)
	}
	if added := without(got, want); added != "" {
		t.Errorf("these are not in %s, where a released line may never go or change:\n%s\n"+
			"Unexport them or move them under internal/. To support them for good, run: %s", list, added, rewrite)
	}
}

func without(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publicDirs returns the directories that another module can import from. The test walks them itself, since go test
// repeats a cached result unless something that the test has opened has changed.
func publicDirs(t *testing.T) []string {
	var dirs []string
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case entry.IsDir() && (entry.Name() == "internal" || entry.Name() == "testdata" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go"):
			dirs = append(dirs, filepath.Dir(path))
		}
		return nil
	}))
	return dirs
}

func publicPackages(t *testing.T) []*types.Package {
	const format = `{{if ne .Name "main"}}{{.ImportPath}} {{.Export}}{{end}}`
	compile := exec.Command("go", append([]string{"list", "-buildvcs=false", "-trimpath", "-export", "-f", format}, publicDirs(t)...)...)
	compile.Env = append(os.Environ(), "CGO_ENABLED=0") // as make builds, so that the build cache has it
	compile.Stderr = os.Stderr
	out, err := compile.Output()
	must(t, err)
	var packages []*types.Package
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(file) }).Import(path)
		must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// byAliases returns a function that calls each internal type in a line by its public alias, so that it may move.
func byAliases(packages []*types.Package) func(line string) string {
	internal := regexp.MustCompile(`\w[\w/]*/internal/[\w/]+\.\w+`)
	aliases := map[string]string{}
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if alias, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && alias.IsAlias() && alias.Exported() {
				// An alias may lead to its type through an internal alias, by which that package's declarations call it.
				// One that leads through another public alias leaves the naming to that one.
				for link, ok := alias.Type().(*types.Alias); ok; link, ok = link.Rhs().(*types.Alias) {
					target := describe(link.Rhs())
					if !internal.MatchString(target) {
						break
					}
					aliases[target] = cmp.Or(aliases[target], shortPath(pkg)+"."+name)
				}
			}
		}
	}
	return func(line string) string {
		return internal.ReplaceAllStringFunc(line, func(name string) string { return cmp.Or(aliases[name], name) })
	}
}

// declarations has a line for each name, field and method, so that a compatible addition changes no line.
func declarations(pkg *types.Package) []string {
	var lines []string
	for _, name := range pkg.Scope().Names() {
		add := func(format string, args ...any) {
			lines = append(lines, shortPath(pkg)+"."+name+fmt.Sprintf(format, args...))
		}
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add(" const %s = %s", describe(object.Type()), object.Val().ExactString())
		case *types.Var:
			add(" var %s", describe(object.Type()))
		case *types.Func:
			add(" %s", describe(object.Type()))
		case *types.TypeName: // an alias exports the members of the type that it stands for
			named := types.Unalias(object.Type())
			if _, isStruct := named.Underlying().(*types.Struct); isStruct {
				add(" type struct")
			} else {
				add(" type %s", describe(named.Underlying()))
			}
			for _, field := range fields(named) {
				add(".%s field %s", field.Name(), describe(field.Type()))
			}
			for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
				receiver := "pointer method"
				if types.NewMethodSet(named).Lookup(method.Obj().Pkg(), method.Obj().Name()) != nil {
					receiver = "method"
				}
				if method.Obj().Exported() {
					add(".%s %s %s", method.Obj().Name(), receiver, describe(method.Type()))
				}
			}
		}
	}
	return lines
}

// fields returns a struct's exported fields, with those of the structs that it embeds.
func fields(of types.Type) []*types.Var {
	if pointer, ok := of.(*types.Pointer); ok {
		of = pointer.Elem()
	}
	structure, ok := of.Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	var found []*types.Var
	for field := range structure.Fields() {
		if field.Exported() {
			found = append(found, field)
		}
		if field.Embedded() {
			found = append(found, fields(field.Type())...)
		}
	}
	return found
}

func shortPath(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module+"/") }

// describe leaves out the names of a function's parameters, which no caller depends on.
func describe(of types.Type) string {
	signature, ok := of.(*types.Signature)
	if !ok || signature.TypeParams() != nil {
		return types.TypeString(of, shortPath)
	}
	tuple := func(vars *types.Tuple, variadic bool) string {
		var parts []string
		for v := range vars.Variables() {
			parts = append(parts, describe(v.Type()))
		}
		if variadic {
			parts[len(parts)-1] = "..." + strings.TrimPrefix(parts[len(parts)-1], "[]")
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	return strings.TrimSuffix("func"+tuple(signature.Params(), signature.Variadic())+" "+tuple(signature.Results(), false), " ()")
}
