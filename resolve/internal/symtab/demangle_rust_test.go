package symtab

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var numberedSuffix = regexp.MustCompile(`(\.\d+)+$`)

// The program is linked with the standard library's own copy of rustc-demangle, and is asked about its own symbols.
func TestAgreesWithRustcDemangle(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"legacy", "v0"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			dir := build(t, `RUSTC_BOOTSTRAP=1 rustc -Zunstable-options -Csymbol-mangling-version=`+scheme+` "$SRC/names.rs"`, "rustc")
			symbols, err := open(t, dir, "names").Symbols()
			if err != nil {
				t.Fatal(err)
			}
			var mangled []string
			for _, s := range symbols {
				if isMangled(s.Name) {
					mangled = append(mangled, numberedSuffix.ReplaceAllString(TrimClone(s.Name), ""))
				}
			}
			oracle := exec.Command(filepath.Join(dir, "names"))
			oracle.Stdin = strings.NewReader(strings.Join(mangled, "\n"))
			out, err := oracle.Output()
			if err != nil {
				t.Fatal(err)
			}
			names := strings.Split(string(out), "\n")
			for i, name := range mangled {
				if got, want := Demangle(name), unwrapInherentImpl(names[i]); got != want && len(want) <= maxName {
					t.Errorf("%s is\n%s, want\n%s", name, got, want)
				}
			}
			for _, name := range []string{"names::_private", "names::合計", "names::__dunder__"} {
				if !slices.Contains(names, name) {
					t.Errorf("the program has no %s", name)
				}
			}
		})
	}
}
