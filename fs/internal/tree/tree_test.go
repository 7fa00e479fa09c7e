package tree

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/testdata/fake"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var root = access.Caller{}

// The golden files have clock times.
func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func over(c *fake.Collector) *Tree {
	return New(fake.Sessions{}, fake.Past{}, &Daemon{Collector: c, Version: "v1", Log: func() []byte { return []byte("secret log\n") }})
}

// open goes to a path one lookup at a time, as the kernel does.
func open(files *Tree, by access.Caller, name string) (Snapshot, error) {
	node := files.Root()
	for elements := strings.FieldsFunc(name, func(r rune) bool { return r == '/' }); len(elements) > 0; {
		child, err := files.Lookup(by, node, elements[0])
		if err != nil {
			return Snapshot{}, err
		}
		if elements = elements[1:]; child.Kind == Link {
			elements = append(strings.Split(child.Link, "/"), elements...)
		} else {
			node = child
		}
	}
	snapshot, err := files.Open(context.Background(), by, node)
	if err == nil {
		snapshot.Release()
	}
	return snapshot, err
}

// show returns a file's text, a directory's names, or the refusal.
func show(files *Tree, by access.Caller, name string) string {
	snapshot, err := open(files, by, name)
	if err != nil {
		return fmt.Sprintf("refused: %v\n", err)
	}
	var shown []byte
	if snapshot.Content != nil {
		shown, _ = content.All(snapshot.Content, nil)
	}
	for _, entry := range snapshot.Entries {
		shown = fmt.Appendf(shown, "%s%s\n", entry.Name, map[Kind]string{Dir: "/", Link: "@"}[entry.Kind])
	}
	return string(shown)
}

// find returns every listed path below dir, following no links.
func find(t *testing.T, files *Tree, by access.Caller, dir string) []string {
	t.Helper()
	if strings.Count(dir, "/") > 8 {
		t.Fatalf("the listing does not end: %s", dir)
	}
	snapshot, _ := open(files, by, dir) // a directory that is refused has nothing below it
	var paths []string
	for _, entry := range snapshot.Entries {
		paths = append(paths, path.Join(dir, entry.Name))
		if entry.Kind == Dir {
			paths = append(paths, find(t, files, by, path.Join(dir, entry.Name))...)
		}
	}
	return paths
}

func TestGolden(t *testing.T) {
	for _, c := range []struct {
		name  string
		view  view.View
		paths string
	}{
		{"reports", fake.Machine(), `samples value processes programs threads images methods cpus cgroups tiers timeline lines stacks
			under/multiply/callers under/main/callees method/secret.Cart.total/callers under/main/callers under/add/callees
			process/2000/status process/100~1/status process/2222/status process/9/status process/0/methods
			counters/default/status counters/default/count events jit/2000/status jit/2000/code jit/2000/loads jit/150/code`},
		{"json", fake.Machine(), `processes.json threads.json process/100/methods.json cpus.json process/100/lines.json vs/before/images.json jit/2000/code.json process/9/tiers.json`},
		{"listings", fake.Machine(), `/ counters counters/default process thread image method cpu cgroup tier under subtree time last vs
			process/100 under/main process/100/method vs/before sessions sessions/before sessions/before/counters jit jit/2000`},
		{"compare", fake.Machine(), `process/matmul/vs/before/methods vs/before/images vs/before/programs vs/before/cgroups vs/before/tiers
			last/3s/process/matmul/vs/before/methods process/2000/vs/before/programs vs/befor/methods vs/faults/methods vs/corrupt/methods
			vs/before/vs/before/methods sessions/corrupt/methods sessions/before/counters/other/methods sessions/before/status sessions/before/methods`},
		{"empty", fake.Machine(), `process/matmull/methods process/matmull/samples under/multipyl/methods method/main/methods image/matmu/methods
			process/matmul/cpu/2/methods time/5/methods process/100~7/methods process/100~7/stacks
			last/30/methods time/9-1/methods tier/fast/methods cpu/x/methods method/100%/methods process/99999999999/methods process/.git metods`},
		{"time", fake.Machine(), `activity step/2s/activity.json step/500ms/activity time/22:13:21..22:13:24/activity last/2s/ago/2s/activity.json
			spikes spikes.json time/2023-11-15/activity time/7pm/samples time/22:13..2023-11-14/samples ago/1/samples step/0s/activity`},
		{"against", fake.Machine(), `process/matmul/against/session/before/methods last/2s/against/ago/2s/programs last/2s/against/ago/1d/tiers
			process/100/against/process/2000/cgroups against/session/before/images.json against against/ago/1s process/100/against/process
			against/methods last/1s/against/ago/1s/lines against/session/faults/tiers against/session/befor/tiers against/vs/before/tiers
			vs/before/against/ago/1s/tiers against/ago/1s/against/ago/1s/tiers against/session/before/session/before/tiers session/before/tiers`},
		{"idle", fake.Empty(), `samples methods methods.json process/x/threads stacks`},
		{"folded", fake.Folded(), `threads cpus cpus.json timeline last/4s/programs activity last/5s/activity cpu/0/against/cpu/1/programs process/100/against/process/2000/tiers`},
		{"hostile", fake.Hostile(), `processes methods methods.json stacks process method`},
	} {
		t.Run(c.name, func(t *testing.T) { expectGolden(t, over(fake.With(c.view)), c.name, c.paths) })
	}
}

func expectGolden(t *testing.T, files *Tree, golden, paths string) {
	t.Helper()
	var got string
	for name := range strings.FieldsSeq(paths) {
		got += "== " + name + "\n" + show(files, root, name)
	}
	if golden = "testdata/" + golden + ".txt"; *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s differs; if that is meant, run with -update (-want +got):\n%s", golden, diff)
	}
}

func TestRowsAddUpAndOpenAsTheirOwnViews(t *testing.T) {
	for _, v := range []view.View{fake.Machine(), fake.Folded(), fake.Hostile(), shop()} {
		files := over(fake.With(v))
		for _, table := range strings.Fields("processes programs threads images methods functions cpus cgroups tiers timeline activity lines") {
			var twin struct {
				Rows []struct {
					Samples, Value uint64
					Path           string
				}
			}
			if err := json.Unmarshal([]byte(show(files, root, table+".json")), &twin); err != nil {
				t.Fatalf("%s.json: %v", table, err)
			}
			var sum uint64
			for _, row := range twin.Rows {
				sum += row.Samples
				if row.Path == "" {
					continue
				}
				got := show(files, root, row.Path+"/samples") + show(files, root, row.Path+"/value")
				if want := fmt.Sprintf("%d\n%d\n", row.Samples, row.Value); got != want {
					t.Errorf("%s: %s holds %q, want %q", table, row.Path, got, want)
				}
			}
			if want := v.Summary().Samples; sum != want {
				t.Errorf("%s adds up to %d, want %d", table, sum, want)
			}
			lines := slices.DeleteFunc(slices.Collect(strings.Lines(show(files, root, table))), func(l string) bool { return l[0] == '#' })
			if len(lines) != len(twin.Rows) {
				t.Errorf("%s has %d lines for %d rows", table, len(lines), len(twin.Rows))
			}
		}
	}
}

func TestNarrowing(t *testing.T) {
	files := over(fake.With(fake.Machine()))
	for name, want := range map[string]int{
		"process/100": 68, "process/100~0": 68, "process/100~1": 2, "process/0100": 68, "process/%6Datmul": 68,
		"process/secret-java-server-main": 20, "process/[outside]": 4, "thread/worker": 10, "thread/secret pool 1": 20,
		"image/matmul": 60, "image/%2fopt%2Fv2%2Fmatmul": 60, "image/[kernel]": 8, "under/multiply": 58, "method/multiply": 50,
		"cgroup/%2Fuser": 2, "cgroup/user%2Falice%2F": 68, "subtree/%2Fuser": 70, "subtree/%2Fuse": 0, "subtree/%2F": 100,
		"tier/KERNEL": 8, "last/1500ms": 10, "last/1H": 100, "last/1d": 100, "time/1700000001": 58, "time/1700000001-1700000003": 58,
		"time/0-9223372036854775807": 100, "cpu/1/process/matmul/under/main": 10, "under/main/process/matmul/cpu/1": 10,
	} {
		if got := show(files, root, name+"/samples"); got != fmt.Sprintln(want) {
			t.Errorf("%s/samples = %q, want %d", name, got, want)
		}
	}
	if a, b := show(files, root, "vs/before/process/matmul/methods"), show(files, root, "process/matmul/vs/before/methods"); a != b {
		t.Errorf("the place of vs/ matters:\n%s\n%s", a, b)
	}
	if _, err := open(files, root, strings.Repeat("cpu/0/", 33)+"samples"); refusal.CauseOf(err) != refusal.Invalid {
		t.Errorf("a path of 33 steps: %v", err)
	}
}

func TestEverythingListedOpens(t *testing.T) {
	files := over(fake.With(fake.Hostile()))
	paths := find(t, files, root, "")
	if !slices.Contains(paths, "counters/default/process/10/flame.svg") {
		t.Errorf("the listing lacks a process's reports")
	}
	for _, name := range paths {
		if _, err := open(files, root, name); err != nil && !strings.HasPrefix(name, "sessions/corrupt/") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestLookupRunsNoQuery(t *testing.T) {
	c := &fake.Collector{Views: map[string]func() view.View{"default": func() view.View {
		t.Error("the counter was read")
		return fake.Empty()
	}}}
	if _, err := open(over(c), root, "process/java/last/30s/under/main"); err != nil {
		t.Fatal(err)
	}
}

func TestAReaderWaitsOnlyForTheNamesItShows(t *testing.T) {
	c := fake.With(fake.Machine())
	files := over(c)
	for name, want := range map[string]collector.Need{
		"status": collector.Counts, "process/100/threads": collector.Counts, "process": collector.Counts,
		"methods": collector.Methods, "method": collector.Methods, "under/main/samples": collector.Methods, "vs/before/methods": collector.Methods,
		"under/main/lines.json": collector.Lines, "pprof": collector.Lines,
	} {
		if show(files, root, name); collector.Need(c.Needed.Load()) != want {
			t.Errorf("%s needs %d, want %d", name, c.Needed.Load(), want)
		}
	}
}

func TestPictures(t *testing.T) {
	files := over(fake.With(fake.Machine()))
	if svg := show(files, root, "process/100/flame.svg"); !strings.Contains(svg, "multiply") || strings.Contains(svg, "Cart") {
		t.Error("flame.svg is not of its view")
	}
	if show(files, root, "vs/faults/flame.svg") != show(files, root, "vs/faults/methods") {
		t.Error("a flame graph against another event is not refused")
	}
	if svg := show(files, root, "process/2000/vs/before/flame.svg"); !strings.Contains(svg, "<svg") || !strings.Contains(svg, "before: no samples") {
		t.Error("the differential flame graph lacks the base's notes")
	}
}

func TestHelpIsOneScreenAndComplete(t *testing.T) {
	text := show(over(fake.With(fake.Empty())), root, "help")
	lines := strings.Split(text, "\n")
	if len(lines) > 40 || slices.ContainsFunc(lines, func(l string) bool { return len(l) > 80 }) {
		t.Errorf("help is over 40 lines of 80 columns:\n%s", text)
	}
	words := []string{"flame.svg", "callees", "subtree/", "shutdown"}
	for _, usage := range append(collector.Options(), collector.Settings()...) {
		words = append(words, usage.Name)
	}
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("help lacks %s", word)
		}
	}
}

func TestReadFileAndCheckReport(t *testing.T) {
	files := New(fake.Sessions{}, fake.Past{}, nil)
	if got, err := files.ReadFile("/sessions//before/./process/matmul/samples"); string(got) != "80\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for name, want := range map[string]string{
		"sessions/befor/methods":    "did you mean before?",
		"sessions/before":           "choose from samples, value",
		"sessions/before/metods":    "did you mean methods",
		"sessions/before/process":   "is a directory",
		"sessions/before/methods/x": "methods is a file",
		"sessions/corrupt/methods":  "checksum",
		"methods":                   "choose from sessions",
	} {
		if _, err := files.ReadFile(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ReadFile(%s) = %v, want %q", name, err, want)
		}
	}
	for name, want := range map[string]string{
		"methods": "<nil>", "count": "<nil>", "process/cc1/under/main/callers.json": "<nil>", "vs/before/flame.svg": "<nil>",
		"callers.json": "under/METHOD/callers.json", "vs/before/image/matmul/stacks": "read image/matmul/stacks, with no vs/",
		"image/usr/bin": "image/usr%2Fbin", "under/a/b": "under/a%2Fb",
		"callers": "under/METHOD/callers", "ctl": "no file", "process/cc1": "is a directory", "last/3/methods": "its unit", "vs/after/methods": "no session", "vs/corrupt/methods": "checksum",
	} {
		if err := files.CheckReport(name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("CheckReport(%s) = %v, want %q", name, err, want)
		}
	}
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"process/100~1/under/ma%69n/callers", "time/1-2/last/3s/timeline", "vs/before/image/%2Fa/methods.json", "subtree/a/tier/jit/cpu/1/lines", "jit/2000/code", "thread/%00/stacks",
		"methods", "processes", "programs.json", "threads", "cpus", "tiers", "cgroup/%2F/flame.svg", "pprof", "method/multiply/source",
		"method/multiply/asm", "under/main/callees", "vs/before/flame.svg", "vs/before/images", "sessions/%62efore/process/100/status",
		"counters/default/status", "jit/2000/loads", "aot/a/vs/b/kinds", "image/usr/bin/callers",
		"function/0x10/own/callers", "under/0x10/callees", "from/m/own/functions.json",
		"time/..-1s/ago/1s/step/2s/activity.json", "time/22:13/spikes", "step/1d/activity.svg", "last/1s/against/ago/2s/flame.svg", "against/session/before/methods.json"} {
		f.Add(seed)
	}
	files := over(fake.With(fake.Machine()))
	f.Fuzz(func(t *testing.T, name string) {
		content, err := files.ReadFile(name)
		switch {
		case err != nil && refusal.CauseOf(err) == refusal.Failed:
			t.Fatalf("not a refusal: %v", err)
		case err == nil && strings.HasSuffix(name, ".json") && !json.Valid(content):
			t.Fatalf("not JSON: %s", content)
		case err == nil && !strings.Contains(name, "pprof") && strings.ContainsAny(string(content), "\x00\x1b\r"):
			t.Fatalf("control bytes in %q", content)
		}
	})
}
