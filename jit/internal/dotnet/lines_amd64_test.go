package dotnet

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/metadata"
)

func TestACallerHasTheLineOfItsCall(t *testing.T) {
	path, err := filepath.Abs(stopsSource)
	must(t, err)
	eachDotnet(t, func(t *testing.T, version string) {
		for _, variable := range []string{"DOTNET_RichDebugInfo=0", "DOTNET_RichDebugInfo=1"} {
			s := startStops(t, version, copyOfStops(t), "lines", variable)
			var places []string
			for ; s.place != "" && s.place != "Libraries"; s.next() {
				got := s.caller()
				want := code.Frame{Method: got.Method, File: path, Line: s.line}
				switch {
				case s.place == "Merged", got.Line == 0 && slices.Contains(places, s.place): // the loop is optimized by then
					want.File, want.Line = "", 0
				case s.place == "Elsewhere":
					want.File = filepath.Join(filepath.Dir(path), "Other.cs")
				}
				if places = append(places, s.place); got != want || !strings.HasSuffix(got.Method, "."+s.place) {
					t.Errorf("%s, %s: got %v, want %v", variable, s.place, got, want)
				}
			}
			if status := s.Status(); len(places) != 9 || len(status.Problems)+len(s.NoLines()) > 0 {
				t.Errorf("stops: %v; status: %+v, %q", places, status, s.NoLines())
			}
			s.kill()
		}
	})
}

func TestNoCallGetsAnotherLine(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		for _, variable := range []string{"DOTNET_TieredCompilation=1", "DOTNET_TieredCompilation=0"} {
			s := startStops(t, version, copyOfStops(t), "generated", variable)
			var all, right, runtimeRight int
			for seen := map[int32]bool{}; s.place != ""; s.next() {
				if seen[s.line] {
					continue
				}
				seen[s.line], all = true, all+1
				if s.frames[0].line == s.line {
					runtimeRight++
				}
				if got := s.caller(); got.Line == s.line {
					right++
				} else if got.Line != 0 {
					t.Errorf("%s: the call on line %d is in %v", variable, s.line, got)
				}
			}
			t.Logf("%s: %d%% of %d calls have their line; in the runtime's own stack traces %d%% have the right one",
				variable, 100*right/all, all, 100*runtimeRight/all)
			if all < 100 || 4*right < all {
				t.Error("want a quarter of 100 or more")
			}
		}
	})
}

// The framework has no PDBs, so its frames are compared by their IL.
func TestPrecompiledCodeAgreesWithTheRuntimesStackTrace(t *testing.T) {
	eachDotnet(t, func(t *testing.T, version string) {
		s, offsets, lines := startStops(t, version, copyOfStops(t), "lines"), 0, 0
		for ; s.place != ""; s.next() {
			for _, f := range s.frames {
				pc := s.returnAddress(f)
				if !strings.HasSuffix(fileAt(s.cmd.Process.Pid, pc), ".dll") || f.il < 0 {
					continue
				}
				found, err := s.cache.runtime.CodeAt(pc - 1)
				must(t, err)
				entries, err := s.cache.runtime.ILMap(found)
				must(t, err)
				il := int32(-1)
				for _, entry := range entries {
					if uint64(entry.Code) < f.offset {
						il = entry.IL
					}
				}
				got := s.nameAt(pc, code.Now()).Frames[0]
				if il >= 0 && il != f.il || got.Line != 0 && got.Line != f.line {
					t.Errorf("got %v at IL %d, want %+v", got, il, f)
				}
				if il > 0 {
					offsets++
				}
				if got.Line != 0 {
					lines++
				}
			}
		}
		// Later runtimes may compile FSharp.Core anew.
		if t.Logf("%d offsets and %d lines were compared", offsets, lines); offsets < 3 || version == "8" && lines == 0 {
			t.Error("want more")
		}
	})
}

func TestAPDBThatCannotBeUsedCostsOnlyTheLines(t *testing.T) {
	dir := copyOfStops(t)
	pdb := filepath.Join(dir, "Stops.pdb")
	whole, err := os.ReadFile(pdb)
	must(t, err)
	s := startStops(t, "8", dir, "lines")
	holding := func(content []byte) func() error { return func() error { return os.WriteFile(pdb, content, 0o644) } }
	otherBuild := slices.Clone(whole)
	otherBuild[otherBuild[0x20]]++ // the first stream starts with the id
	for cause, spoil := range map[string]func() error{
		"":                   func() error { return nil },
		"of another build":   holding(otherBuild),
		"damaged":            holding(whole[:len(whole)/2]),
		"not a portable PDB": holding([]byte("Microsoft C/C++ MSF 7.00\r\n")),
		"regular file":       func() error { return unix.Mkfifo(pdb, 0o644) },
		"larger than": func() error {
			must(t, holding(whole)())
			return os.Truncate(pdb, metadata.MaxPDBBytes+1)
		},
	} {
		must(t, os.RemoveAll(pdb))
		must(t, spoil())
		s.attach()
		got, status := s.caller(), s.Status()
		note := strings.Join(s.NoLines(), "\n")
		if got != (code.Frame{Method: "Stops.Plain"}) || len(status.Problems) > 0 ||
			!strings.Contains(note, cause) || strings.HasPrefix(note, pdb+" gives no lines") == (cause == "") {
			t.Errorf("%q: got %v, with %+v and %q", cause, got, status, note)
		}
	}
}
