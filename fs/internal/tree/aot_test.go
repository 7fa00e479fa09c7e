package tree

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/testdata/fake"

	"github.com/google/go-cmp/cmp"
)

func fixtureMap(t *testing.T, name string) string {
	path, err := filepath.Abs("../../../jit/aot/testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// command writes a line to ctl as the user who runs the test, whose rights open the path.
func command(files *Tree, line string) error {
	ctl, err := files.Lookup(root, files.Root(), "ctl")
	if err != nil {
		return err
	}
	file, err := files.OpenControl(root, ctl)
	if err != nil {
		return err
	}
	return file.Write(context.Background(), []byte(line+"\n"))
}

// polyglot is 100 samples, of which 60 are in Java methods.
func polyglot() view.View {
	var samples []fakeview.Sample
	add := func(pid int32, program string, count uint64, image, method, file string) {
		samples = append(samples, fakeview.Sample{At: time.Second, Process: fakeview.Process{PID: pid, Name: program}, TID: pid, Count: count,
			Stack: []fakeview.Frame{{Image: "[jit]", Method: "shop.Main.main"}, {Image: image, Method: method, File: file}}})
	}
	add(1, "java", 30, "[jit]", "shop.Cart.total", "shop/Cart.java")
	add(1, "java", 15, "[jit]", "shop.Audit.log", "shop/Audit.java")
	add(1, "java", 10, "[jit]", "shop.Cart.clear", "shop/Cart.java")
	add(1, "java", 5, "[jit]", "shop.Cart$$Lambda.run", "")
	add(1, "java", 10, "[jit]", "I2C/C2I adapters", "")
	add(2, "python", 10, "[jit]", "Cart.total", "/srv/cart.py")
	add(2, "python", 10, "[jit]", "shop.Cart.clear", "/srv/cart.py")
	add(3, "go", 10, "/bin/go", "main.run", "")
	return fakeview.New(samples, 0, 2*time.Second)
}

func withMaps(t *testing.T) *Tree {
	files := over(fake.With(polyglot()))
	dumped, err := os.ReadFile(fixtureMap(t, "dumped.map"))
	if err != nil {
		t.Fatal(err)
	}
	var undumped []byte // as the debug level logs it
	for line := range strings.Lines(string(dumped)) {
		if !strings.Contains(line, ":   ") {
			undumped = append(undumped, line...)
		}
	}
	debug := filepath.Join(t.TempDir(), "debug.map")
	if err := os.WriteFile(debug, undumped, 0o644); err != nil {
		t.Fatal(err)
	}
	for name, path := range map[string]string{"t": fixtureMap(t, "dumped.map"), "a": fixtureMap(t, "named.map"), "debug": debug} {
		if err := command(files, fmt.Sprintf("aot %s %q", name, path)); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestAOTGolden(t *testing.T) {
	files := withMaps(t)
	got := ""
	for path := range strings.FieldsSeq(`aot aot/a aot/a/vs aot/a/vs/t aot/a/kinds aot/a/classes aot/a/methods aot/a/counters
		aot/t/vs/a/kinds aot/t/vs/a/methods aot/a/coverage process/java/aot/a/coverage aot/a/process/java/coverage
		process/python/aot/a/coverage process/none/aot/a/coverage sessions/before/aot/a/coverage aot/t/methods.json aot/a/coverage.json
		aot/debug/classes aot/debug/methods aot/debug/methods.json aot/debug/counters aot/debug/coverage aot/t/vs/debug/methods
		aot/b/kinds aot/a/vs/none/kinds`) {
		got += fmt.Sprintf("== %s\n%s", path, show(files, root, path))
	}
	const golden = "testdata/aot.txt"
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Errorf("%s differs; if that is meant, run with -update (-want +got): %v\n%s", golden, err, diff)
	}
	if all := find(t, files, root, "aot"); len(all) != 3*(1+6+2*3) {
		t.Errorf("find lists %q", all)
	}
}

func TestAMapsNameMayHaveEscapes(t *testing.T) {
	files := withMaps(t)
	if err := command(files, fmt.Sprintf("aot '5%% more' %q", fixtureMap(t, "named.map"))); err != nil {
		t.Fatal(err)
	}
	for escaped, plain := range map[string]string{
		"aot/%61/kinds": "aot/a/kinds", "aot/5%25%20more/kinds": "aot/a/kinds", "aot/%74/vs/%61/kinds": "aot/t/vs/a/kinds",
		"process/java/aot/%61/coverage": "process/java/aot/a/coverage",
	} {
		if got, want := show(files, root, escaped), show(files, root, plain); got != want {
			t.Errorf("%s = %q, want %q", escaped, got, want)
		}
	}
	if listed := show(files, root, "aot"); !strings.Contains(listed, "5%25 more") {
		t.Errorf("aot lists %q", listed)
	}
}

func TestAOTIsForControllers(t *testing.T) {
	files := withMaps(t)
	for _, path := range []string{"aot", "aot/a/kinds", "aot/none", "process/java/aot", "process/java/aot/a/coverage", "counters/default/aot/a/methods"} {
		if _, err := open(files, access.Caller{UID: fake.Alice, GID: fake.Alice}, path); refusal.CauseOf(err) != refusal.Denied {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAOTCommands(t *testing.T) {
	files := over(fake.With(fake.Empty()))
	dir := t.TempDir()
	path := filepath.Join(dir, "my app.map")
	put := func(fixture string) {
		text, err := os.ReadFile(fixtureMap(t, fixture))
		if err != nil || os.WriteFile(path, text, 0o644) != nil {
			t.Fatal("cannot copy ", fixture)
		}
	}
	expect := func(line string, cause refusal.Cause, want string) {
		t.Helper()
		err := command(files, line)
		if want == "" && err != nil || want != "" && (refusal.CauseOf(err) != cause || !strings.Contains(fmt.Sprint(err), want)) {
			t.Errorf("%s: %v (cause %d); want %q", line, err, refusal.CauseOf(err), want)
		}
	}
	open := "aot app '" + path + "'"
	put("dumped.map")
	expect(open, 0, "")
	if state := show(files, root, "ctl"); !strings.HasSuffix(state, "\n"+open+"\n") {
		t.Errorf("ctl reads:\n%s", state)
	}
	put("named.map")
	expect(strings.Replace(open, "aot", "AOT", 1), 0, "")
	if err := os.Truncate(path, 300); err != nil {
		t.Fatal(err)
	}
	expect(open, refusal.Invalid, "-Xlog:aot+map=trace")
	if classes := show(files, root, "aot/app/classes"); !strings.Contains(classes, "$$Lambda") {
		t.Errorf("after the second map and a failure, the classes are:\n%s", classes)
	}

	good := fmt.Sprintf("%q", fixtureMap(t, "named.map"))
	expect("aot app "+good, refusal.Exists, "delete aot/app")
	expect("aot x app.map", refusal.Invalid, "absolute")
	expect("aot "+good+" x", refusal.Invalid, "absolute")
	expect("aot a/b "+good, refusal.Invalid, "cannot name a map")
	expect("aot x "+dir+"/none", refusal.NotFound, "no file")
	expect("aot x "+dir, refusal.Invalid, "regular file")
	expect("aot "+good, refusal.Invalid, "aot NAME PATH")
	expect("delete aot/apq", refusal.NotFound, "did you mean app")
	for i := range 15 {
		expect(fmt.Sprint("aot m", i, " ", good), 0, "")
	}
	expect("aot more "+good, refusal.NoSpace, "16 maps")
	expect("delete aot/app/", 0, "")
	expect("aot more "+good, 0, "")
	if listing := show(files, root, "aot"); strings.Contains(listing, "app") || !strings.Contains(listing, "more") {
		t.Errorf("aot/ lists:\n%s", listing)
	}
}

func TestAMarkerInAColumnOfNumbersIsAJSONString(t *testing.T) {
	maps, folded := withMaps(t), over(fake.With(fake.Folded()))
	for _, test := range []struct {
		files      *Tree
		name, want string
	}{
		{maps, "aot/debug/classes.json", `"trained": "[unknown]"`}, {maps, "aot/debug/methods.json", `"top_tier": "[unknown]"`},
		{folded, "timeline.json", `"unix_second": "[other]"`}, {folded, "cpus.json", `"cpu": "[other]"`},
	} {
		if got := show(test.files, root, test.name); !json.Valid([]byte(got)) || !strings.Contains(got, test.want) {
			t.Errorf("%s should be JSON with %s:\n%s", test.name, test.want, got)
		}
	}
}
