package gotab

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/google/pprof/profile"
)

// `go build -pgo` matches a profile to the source by these names and lines.
func TestAgreesWithGosOwnProfile(t *testing.T) {
	path := build(t, "CGO_ENABLED=0", "-ldflags=-s -w", "./profiled")
	table := must(Load(nil, open(t, path)))(t)
	var names []string
	for _, location := range must(profile.ParseData(must(exec.Command(path).Output())(t)))(t).Location {
		fn, _ := table.Lookup(location.Address)
		if len(fn.Frames) != len(location.Line) {
			t.Fatalf("%v gives %v", location, fn.Frames)
		}
		for i, line := range location.Line {
			got, want := fn.Frames[i], line.Function
			if got.SymbolName != want.Name || int64(got.StartLine) != want.StartLine || int64(got.Line) != line.Line {
				t.Errorf("got %+v, want line %d of %+v", got, line.Line, want)
			}
			names = append(names, got.SymbolName)
		}
	}
	for _, name := range []string{"main.inlined[go.shape.int]", "main.(*box[go.shape.string]).open"} {
		if !slices.Contains(names, name) {
			t.Errorf("%s is not among %v", name, names)
		}
	}
}
