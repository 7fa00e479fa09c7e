package cgroups

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/refusal"
)

// fakeHierarchy is a plain directory in place of a mount of the cgroup /pod, with the given cgroup.procs files.
func fakeHierarchy(t *testing.T, members map[string]string) Hierarchy {
	h := Hierarchy{mount: t.TempDir(), root: "/pod"}
	for path, pids := range members {
		dir := filepath.Join(h.mount, path)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(dir+"/cgroup.procs", []byte(pids), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

func TestDirectory(t *testing.T) {
	h := Hierarchy{mount: "/sys/fs/cgroup", root: "/pod"}
	for path, want := range map[string]string{
		"/pod": "/sys/fs/cgroup", "/pod/web/": "/sys/fs/cgroup/web", "/sys/fs/cgroup/web": "/sys/fs/cgroup/web",
		"/pods/web": "", "/": "", "/../pod/web": "", "/sys/fs/cgroup/../../../etc": "", "": "",
	} {
		if got := h.directory(path); got != want {
			t.Errorf("%q is at %q, want %q", path, got, want)
		}
	}
}

func TestOpenAndMembers(t *testing.T) {
	h := fakeHierarchy(t, map[string]string{"web": "7\n0\n8\n", "web/pool": "9\n", "database": "10\n"})
	if got := h.Members("/pod/web"); !slices.Equal(got, []int32{7, 8, 9}) { // 0 is one outside our PID namespace
		t.Errorf("the members are %v", got)
	}
	for path, hint := range map[string]string{"/pod/databse": "/pod/database?", "/pool": "/pod/web/pool?", "/nothing/like/it": "/proc/PID/cgroup"} {
		if _, err := h.Open(path); refusal.CauseOf(err) != refusal.NotFound || !strings.Contains(err.Error(), hint) {
			t.Errorf("%s: got %v, want %s", path, err, hint)
		}
	}
	if _, err := (Hierarchy{}).Open("/"); refusal.CauseOf(err) != refusal.Unsupported {
		t.Errorf("with no hierarchy: %v", err)
	}
}

func TestNamesOutliveTheirCgroups(t *testing.T) {
	const noProcess = -1
	h := fakeHierarchy(t, map[string]string{"old": ""})
	names, old := NewNames(h), h.ID("/pod/old")
	if err := os.Mkdir(h.mount+"/new", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(h.mount + "/old"); err != nil {
		t.Fatal(err)
	}
	names.Announce(1<<62, "/pod/brief")
	for _, c := range []struct {
		id   uint64
		want string
	}{{old, "/pod/old"}, {h.ID("/pod/new"), "/pod/new"}, {1 << 62, "/pod/brief"}, {1 << 61, Unknown}} {
		got, lookup := names.Path(c.id, noProcess)
		for done := lookup == nil; !done; runtime.Gosched() {
			got, done = lookup.Path()
		}
		if names.Collect(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if again, lookup := names.Path(c.id, noProcess); c.want != Unknown && (again != c.want || lookup != nil) {
			t.Errorf("%q is not remembered", c.want)
		}
	}
}

func TestParseMembership(t *testing.T) {
	for text, want := range map[string]string{
		"4:memory:/v1\n0::/a b:c\n": "/a b:c", "0::/gone (deleted)\n": "/gone", "10::/not\n1:cpu:/\n": "",
	} {
		if got, ok := parseMembership(text); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %v", text, got, ok)
		}
	}
}

func FuzzPathsStayInTheMount(f *testing.F) {
	f.Add("0::/pod/../../etc\n")
	f.Add("0::/pod/web (deleted)\n")
	f.Fuzz(func(t *testing.T, text string) {
		path, _ := parseMembership(text)
		dir := Hierarchy{mount: "/mount", root: "/pod"}.directory(path)
		if dir != "" && !strings.HasPrefix(filepath.Clean(dir)+"/", "/mount/") {
			t.Errorf("%q leads to %q", path, dir)
		}
	})
}

func TestAThousandNewCgroupsAtOnceAllGetTheirPaths(t *testing.T) {
	names, lookups := NewNames(Hierarchy{}), map[uint64]*Lookup{}
	for id := range uint64(1000) {
		names.Announce(id, fmt.Sprint("/", id))
		_, lookups[id] = names.Path(id, -1)
	}
	for id, lookup := range lookups {
		path := Unknown
		for done := lookup == nil; !done; runtime.Gosched() {
			path, done = lookup.Path()
		}
		if path != fmt.Sprint("/", id) {
			t.Fatalf("cgroup %d is %s", id, path)
		}
	}
}
