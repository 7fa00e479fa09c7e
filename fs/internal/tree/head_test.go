package tree

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/fs/testdata/fake"
)

func TestHeadGolden(t *testing.T) {
	expectGolden(t, over(fake.With(fake.Machine())), "head", `head/2/processes head/99/tiers last/3s/head/1/threads.json
		process/100/head/1/methods last/2s/against/ago/2s/head/1/programs head/1/samples head/0/methods head/x/methods`)
}

func TestHeadOfMethodsIsTheFirstRowsAndTheLargestTotals(t *testing.T) {
	type row struct {
		Samples, Total int
		Path           string
	}
	files := over(fake.With(fakeview.Hour(5000)))
	read := func(name string) (twin struct {
		View struct{ Rows int }
		Rows []row
	}) {
		if err := json.Unmarshal([]byte(show(files, root, name)), &twin); err != nil {
			t.Fatal(err)
		}
		return twin
	}
	const n = 50
	all, head := read("methods.json").Rows, read("head/50/methods.json")
	largest := slices.SortedStableFunc(slices.Values(all), func(a, b row) int { return b.Total - a.Total })[:n]
	want := slices.Concat(all[:n], slices.DeleteFunc(slices.Clone(all[n:]), func(r row) bool { return !slices.Contains(largest, r) }))
	if diff := cmp.Diff(want, head.Rows); diff != "" || head.View.Rows != len(all) || len(want) == n {
		t.Errorf("%d of %d rows, and the view says %d (-want +got):\n%s", len(head.Rows), len(all), head.View.Rows, diff)
	}
}

func TestHeadOfMethodsLeavesOutTies(t *testing.T) {
	var stack []fakeview.Frame
	for i := range 100 {
		stack = append(stack, fakeview.Frame{Image: "/bin/deep", Method: fmt.Sprint("f", i)})
	}
	files := over(fake.With(fakeview.New([]fakeview.Sample{{Count: 1, Stack: stack}}, 0, time.Second)))
	if got := show(files, root, "head/3/methods"); !strings.Contains(got, "shows 3 of 100 rows") {
		t.Errorf("got:\n%s", got)
	}
}
