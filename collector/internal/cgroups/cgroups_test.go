package cgroups

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/resolve"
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

// labelsOf waits for the labels of a sample, and reports whether they were known at once.
func labelsOf(names *Names, id uint64, p *procs.Process, at perf.Time) (labels label.Values, known bool) {
	lookup := names.Label(&labels, id, p, at)
	for lookup != nil && !lookup.Apply(&labels) {
		runtime.Gosched()
	}
	names.Collect()
	return labels, lookup == nil
}

var noProcess = &procs.Process{Process: store.Process{PID: -1}}

func TestNamesOutliveTheirCgroups(t *testing.T) {
	h := fakeHierarchy(t, map[string]string{"old": ""})
	names, old := NewNames(h), h.ID("/pod/old")
	if err := os.Mkdir(h.mount+"/new", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(h.mount+"/announced", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(h.mount + "/old"); err != nil {
		t.Fatal(err)
	}
	names.Announce(1<<62, "/pod/brief")
	names.Announce(h.ID("/pod/announced"), "/outside/our/namespace/pod/announced")
	for _, c := range []struct {
		id   uint64
		want string
	}{{old, "/pod/old"}, {h.ID("/pod/new"), "/pod/new"}, {h.ID("/pod/announced"), "/pod/announced"}, {1 << 62, "/pod/brief"}, {1 << 61, Unknown}} {
		if got, _ := labelsOf(names, c.id, noProcess, 0); got[label.Cgroup] != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if again, known := labelsOf(names, c.id, noProcess, 0); c.want != Unknown && (again[label.Cgroup] != c.want || !known) {
			t.Errorf("%q is not remembered", c.want)
		}
	}
}

func TestVersion1HasUnitsByProcess(t *testing.T) {
	names, cgroupOf := NewNames(Hierarchy{lacksUnits: true}), map[int32]string{1: "/init.scope", 10: "/a.service", 20: "/b.service"}
	names.Membership = func(pid int32) (string, bool, error) { return cgroupOf[pid], cgroupOf[pid] != "", nil }
	expect := func(pid int32, at perf.Time, want string, ancestors ...resolve.PID) {
		t.Helper()
		p := &procs.Process{Process: store.Process{Key: store.ProcessKey(pid), PID: pid}, Code: &resolve.Process{}}
		copy(p.Code.Ancestors[:], ancestors)
		if got, _ := labelsOf(names, rootID, p, at); got[label.Service] != want {
			t.Errorf("process %d is in %q, want %s", pid, got, want)
		}
	}
	expect(10, 0, "a.service")
	expect(20, 0, "b.service")
	expect(31, 0, "b.service", 30, 20, 1) // it has gone, and so has its parent
	expect(40, 0, Unknown, 1)
	cgroupOf[10] = "/moved.service"
	delete(cgroupOf, 20)
	expect(10, rereadAfter, "moved.service")
	expect(20, rereadAfter, "b.service", 1)
}

func TestParseMembership(t *testing.T) {
	for text, want := range map[string]string{
		"4:memory:/v1\n0::/a b:c\n": "/a b:c", "0::/gone (deleted)\n": "/gone", "10::/not\n1:cpu:/\n": "",
		"1:name=systemd:/a.service\n0::/\n":                            "/",
		"5:perf_event:/\n1:name=systemd:/a.service\n0::/a.service\n":   "/a.service",
		"5:cpu,perf_event:/docker/1\n1:name=systemd:/docker.service\n": "/docker/1",
		"1:name=systemd:/a.service\n":                                  "/a.service",
		"5:perf_event:/\n":                                             "/",
	} {
		if got := parseMembership(text).path(); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestFindingByName(t *testing.T) {
	a, b := "abcd"+strings.Repeat("1", 60), "abcd"+strings.Repeat("2", 60)
	h := fakeHierarchy(t, map[string]string{
		"system.slice/nginx.service/worker": "5", "system.slice/docker-" + a + ".scope/db.service": "6", "docker/" + b: "7",
		"docker/" + strings.Repeat("3", 64): "", "user@1000.service/app.slice/sync.service": "8",
	})
	for name, want := range map[string]string{
		"abcd1": "/pod/system.slice/docker-" + a + ".scope", b: "/pod/docker/" + b,
		"cri-o://" + b: "/pod/docker/" + b, "ABCD2": "/pod/docker/" + b, "/web": "is called web;",
		"abcd": "stands for 2 containers", "abc": "no running container", "3333": "no running container",
	} {
		if got, err := h.Container(name); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("container=%s: got %q, %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]string{
		"nginx": "/pod/system.slice/nginx.service", "nginx.service": "/pod/system.slice/nginx.service", "ngimx": "did you mean nginx.service?",
		"user@1000.service/sync": "/pod/user@1000.service/app.slice/sync.service", "sync": "no running unit", "db": "no running unit",
	} {
		if got, _, err := h.Service(name); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("service=%s: got %q, %v; want %s", name, got, err, want)
		}
	}
}

func FuzzPathsStayInTheMount(f *testing.F) {
	f.Add("0::/pod/../../etc\n")
	f.Add("0::/pod/web (deleted)\n")
	f.Fuzz(func(t *testing.T, text string) {
		path := parseMembership(text).path()
		dir := Hierarchy{mount: "/mount", root: "/pod"}.directory(path)
		if dir != "" && !strings.HasPrefix(filepath.Clean(dir)+"/", "/mount/") {
			t.Errorf("%q leads to %q", path, dir)
		}
	})
}

func TestAThousandNewCgroupsAtOnceAllGetTheirPaths(t *testing.T) {
	names, lookups := NewNames(Hierarchy{}), map[uint64]*Lookup{}
	for id := uint64(1); id <= 1000; id++ {
		names.Announce(id, fmt.Sprint("/", id))
		lookups[id] = names.Label(new(label.Values), id, noProcess, 0)
	}
	for id, lookup := range lookups {
		var labels label.Values
		for !lookup.Apply(&labels) {
			runtime.Gosched()
		}
		if path := labels[label.Cgroup]; path != fmt.Sprint("/", id) {
			t.Fatalf("cgroup %d is %s", id, path)
		}
	}
}
