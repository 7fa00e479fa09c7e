package view_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

const second = store.Time(time.Second)

// spelled is a stack of one-letter methods, outermost first. Capitals are the kernel's.
type spelled string

func (s spelled) Len() int            { return len(s) }
func (s spelled) Key(i int) store.Key { return store.Key(s[len(s)-1-i]) }

func (s spelled) Location(i int) store.Location {
	name := string(rune(s.Key(i)))
	if name == strings.ToUpper(name) {
		return store.Location{Image: "[kernel]", Address: 0xffff, Tier: store.Kernel, Frames: []store.Frame{{Method: name}}, Hint: "kernel"}
	}
	return store.Location{Image: "/bin/" + name, Tier: store.Native, Frames: []store.Frame{{Method: name}}}
}

func add(s *store.Store, at store.Time, p *store.Process, thread string, stack spelled) {
	s.Add(&store.Sample{Time: at, Process: p, TID: p.PID, Labels: label.Values{label.Thread: thread, label.Cgroup: "/" + thread}, Count: 1, Value: 10, Stack: stack})
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestRecursionCountsOnce(t *testing.T) {
	s, p := store.New(), &store.Process{Key: 1, PID: 1}
	add(s, 1, p, "t", "mfff")
	add(s, 2, p, "t", "mfg")
	v := view.Of(s.Snapshot(store.Moment{}))
	expect(t, v.Methods(), "[{{0 0} {2 20} /bin/m m false} {{1 10} {2 20} /bin/f f false} {{1 10} {1 10} /bin/g g false}]")
	expect(t, v.Callers(is("f")), "[{{1 10} /bin/f f false} {{2 20} /bin/m m false}]")
	expect(t, v.Under(is("f")).Under(is("g")).Summary().Weight, "{1 10}")
}

func TestAThreadHasItsLatestNameAndOneRowAcrossAnExec(t *testing.T) {
	s := store.New()
	add(s, 2, &store.Process{Key: 2, PID: 7}, "new", "f")
	add(s, 1, &store.Process{Key: 1, PID: 7}, "old", "f")
	expect(t, view.Of(s.Snapshot(store.Moment{})).Threads(), "[{{2 20} 7 7 new false 0 false}]")
}

func TestAUserLearnsNothingOfOthers(t *testing.T) {
	s := store.New()
	add(s, 5*second, &store.Process{Key: 2, PID: 7, UID: 2, Name: "secret", Hint: "secret"}, "secret", "x")
	add(s, 6*second, &store.Process{Key: 3, PID: 8, UID: 1, Name: "secret", Private: true}, "secret", "y")
	add(s, 6*second, &store.Process{Outside: true, UID: 1}, "", "")
	if err := s.Trim(7*second, 1<<30); err != nil {
		t.Fatal(err)
	}
	mine := &store.Process{Key: 1, PID: 7, UID: 1, Name: "mine"}
	add(s, 8*second, mine, "mine", "fAB")
	add(s, 8*second, mine, "mine", "fC")
	v := view.Of(s.Snapshot(store.Moment{Since: 6 * second, End: 9 * second})).SeenBy(1)

	var offered []string
	note := func(name string) bool { offered = append(offered, name); return true }
	summary := v.Program(note).ThreadName(note).Cgroup(note).ImagePath(note).Method(note).Under(note).Summary()
	v.Under(note).From(note).Method(note).Summary()
	slices.Sort(offered)
	expect(t, slices.Compact(offered), "[/mine [kernel] f mine]")
	expect(t, []any{summary.Weight, summary.Hints, summary.HistoryFrom.Unix(), v.CPU(0).Summary().Unseen}, "[{2 20} [] 6 0]")
	expect(t, v.Processes(), "[{{2 20} 7 0 mine false}]")
	expect(t, v.Timeline(), "[{{0 0} 6 false} {{0 0} 7 false} {{2 20} 8 false}]")
	frames := []view.TraceFrame{{Method: "f", Image: "/bin/f", Tier: view.Native}, {Method: "[kernel]", Image: "[kernel]", Tier: view.Kernel}}
	expect(t, slices.Collect(v.Traces()), fmt.Sprintf("[{{2 20} 7 7 mine mine /mine %v false %s false}]", frames, label.Values{label.Thread: "mine", label.Cgroup: "/mine", label.Container: label.Unknown, label.Service: label.Unknown}))
	if _, ok := v.ProcessInfo(8, 0); ok {
		t.Error("a private process is described")
	}
}

func TestTimelineIsBoundedForAnyRange(t *testing.T) {
	s := store.New()
	add(s, second, &store.Process{Key: 1, PID: 1}, "t", "f")
	v := view.Of(s.Snapshot(store.Moment{End: 1e8 * second, WallOffset: 1e18}))
	for _, v := range []view.View{v, v.Between(math.MinInt64, math.MaxInt64), v.Last(math.MaxInt64)} {
		rows := v.Timeline()
		expect(t, []any{len(rows), rows[0]}, "[86401 {{1 10} 1000000001 false}]")
	}
	expect(t, v.Between(9, 3).Timeline(), "[]")
}

func is(name string) view.Match { return func(other string) bool { return other == name } }
