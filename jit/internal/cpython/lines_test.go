package cpython

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

// described is a line of testdata/describe.py.
type described struct {
	Minor                 uint64
	File, Name, Qualified string
	FirstLine             int32
	Table                 []byte
	Starts                [][2]int32 // of each line, its position and its number
}

func describedBy(t *testing.T, python string) (all []described) {
	t.Helper()
	output, err := exec.Command(python, "testdata/describe.py").Output()
	for line := range bytes.Lines(output) {
		if all = append(all, described{}); err == nil {
			err = json.Unmarshal(line, &all[len(all)-1])
		}
	}
	if err != nil || len(all) < 400 {
		t.Fatalf("got %d functions: %v", len(all), err)
	}
	return all
}

func TestLinesAgreeWithCPython(t *testing.T) {
	versions := []string{"3.9", "3.14"}
	if os.Getenv("PROFFS_TEST_ALL") != "" {
		versions = append(versions, "3.10", "3.12", "3.13")
	}
	for _, version := range versions {
		for _, f := range describedBy(t, need.Tool(t, "python-"+version, "python3")) {
			for _, start := range f.Starts {
				if got, _ := (lineTable{f.Minor, f.FirstLine, f.Table}).at(int64(start[0])); got != start[1] {
					t.Fatalf("%s: %s of %s has line %d at %d, want %d", version, f.Name, f.File, got, start[0], start[1])
				}
			}
		}
	}
}

// 3.11 is the first version that keeps the qualified name, and has the syntax of those that need the outline.
func TestOutlineAgreesWithCPython(t *testing.T) {
	outlines := map[string]outline{}
	for _, f := range describedBy(t, need.Program(t, "/usr/bin/python3.11")) {
		if outlines[f.File] == nil {
			source, err := os.ReadFile(f.File)
			if err != nil {
				t.Fatal(err)
			}
			outlines[f.File] = parseOutline(source)
		}
		nested := strings.Count(strings.ReplaceAll(f.Qualified, "<locals>", ""), "<") > 1 // a comprehension within another
		if got := outlines[f.File].qualify(f.Name, f.FirstLine); got != f.Qualified && f.Name != "<module>" && !nested {
			t.Errorf("%s:%d: got %s, want %s", f.File, f.FirstLine, got, f.Qualified)
		}
	}
}

func TestAChangedFileGivesNoClass(t *testing.T) {
	o := parseOutline([]byte("\uFEFFclass Cart:\r\n\t@cached\r\n\tdef total(self): pass\r\n"))
	if same, moved, other := o.qualify("total", 2), o.qualify("total", 3), o.qualify("tax", 2); same != "Cart.total" || moved != "total" || other != "tax" {
		t.Errorf("got %s, %s and %s", same, moved, other)
	}
}

func TestALambdaGetsNoScopeFromAFileThatHasChanged(t *testing.T) {
	file := t.TempDir() + "/shop.py"
	if err := os.WriteFile(file, []byte("class Cart:\n  def total(self):\n    return lambda: 0\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for start, want := range map[code.Time]string{code.Now(): "Cart.total.<locals>.<lambda>", code.Now() - code.Time(time.Minute): "<lambda>"} {
		sources := newSourceFiles(code.Target{PID: code.PID(os.Getpid()), Start: start})
		if lambda, method := sources.qualify("<lambda>", file, 3), sources.qualify("total", file, 2); lambda != want || method != "Cart.total" {
			t.Errorf("got %s and %s, want %s and Cart.total", lambda, method, want)
		}
	}
}

func FuzzOutline(f *testing.F) {
	f.Add([]byte("class A:\n  '''\nclass B'''\n  @x(\n1)\n  async def f(): \\\n pass # (\n"), int32(4))
	f.Fuzz(func(t *testing.T, source []byte, line int32) {
		if got := parseOutline(source).qualify("f", line); got != "f" && !strings.HasSuffix(got, ".f") {
			t.Errorf("got %q", got)
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add([]byte{0xf0, 0x41, 2, 0x80}, int64(2), uint8(2))
	f.Fuzz(func(t *testing.T, table []byte, position int64, version uint8) {
		if line, inTable := (lineTable{9 + uint64(version%3), 1, table}).at(position); !inTable && position >= 0 && line != 0 {
			t.Errorf("got line %d outside the table", line)
		}
	})
}

func TestSourcesAreReadWithinABudget(t *testing.T) {
	sources, dir := newSourceFiles(code.Target{PID: code.PID(os.Getpid())}), t.TempDir()
	const text = "class Cart:\n    def total(self): pass\n"
	sources.budget = rate.NewLimiter(1e-6, len(text)*3/2)
	for i, want := range []string{"Cart.total", "Cart.total", "total"} {
		file := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := sources.qualify("total", file, 2); got != want {
			t.Errorf("file %d: got %s, want %s", i, got, want)
		}
	}
}
