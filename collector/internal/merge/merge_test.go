package merge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// calls is a stack, innermost first. A key is a function and a line in it, and every seventh function has another inlined.
type calls []store.Key

func (c calls) Len() int            { return len(c) }
func (c calls) Key(i int) store.Key { return c[i] }

func (c calls) Location(i int) store.Location {
	l := store.Location{Image: "/app", Address: uint64(c[i]), Tier: store.Native}
	if function := c[i] / 4; function%7 == 0 {
		l.Frames = append(l.Frames, store.Frame{Method: fmt.Sprint("inlined", function)})
	}
	l.Frames = append(l.Frames, store.Frame{Method: fmt.Sprint("f", c[i]/4), Line: int32(c[i] % 4)})
	return l
}

func randomTables(seed uint64, samples int) *store.Tables {
	r, s := rand.New(rand.NewPCG(seed, 1)), store.New()
	skewed := func(n int) int { return r.IntN(1 + r.IntN(1+r.IntN(n))) }
	for i := range samples {
		stack := calls{4}
		for range r.IntN(8) {
			stack = append(stack, store.Key(skewed(1<<len(stack))+8*len(stack)))
		}
		slices.Reverse(stack)
		pid := int32(1 + skewed(300))
		s.Add(&store.Sample{
			Time: store.Time(i), TID: pid + r.Int32N(3), CPU: r.Int32N(4), Count: 1, Value: r.Uint64N(1 << 32), Stack: stack, Truncated: r.IntN(50) == 0,
			Process: &store.Process{Key: store.ProcessKey(pid), PID: pid, Name: fmt.Sprint("p", pid%40), UID: uint32(pid % 2)},
			Labels:  label.Values{label.Thread: fmt.Sprint("t", skewed(20))},
		})
	}
	return &s.Snapshot(store.Moment{}).Tables
}

// text writes a stack outermost first.
func text(t *store.Tables, stack store.StackID) string {
	var frames []string
	id := t.Stacks.At(stack).Node
	for ; !id.IsRoot(); id = t.Nodes.At(id).Parent {
		for _, frame := range t.Location(t.Nodes.At(id).Location).Frames {
			frames = append(frames, frame.Method)
		}
	}
	frames = append(frames, map[store.NodeID]string{store.TruncatedRoot: "[truncated]", store.OtherRoot: store.OtherName}[id])
	slices.Reverse(frames)
	return strings.TrimPrefix(strings.Join(frames, ";"), ";")
}

func valuesBy(t *store.Tables, key func(*store.Row) string) map[string]uint64 {
	values := map[string]uint64{}
	for row := range t.History.From(0) {
		values[key(row)] += row.Value
	}
	return values
}

func byThousands(t store.Time) store.Time { return t / 1000 * 1000 }

func TestWithRoomFoldOnlyAddsUp(t *testing.T) {
	before := randomTables(1, 5000)
	m, folded := Fold(before, byThousands, 1<<30)
	everything := func(t *store.Tables) map[string]uint64 {
		return valuesBy(t, func(row *store.Row) string {
			task := t.Tasks.At(row.Task)
			return fmt.Sprint(byThousands(row.Time), row.CPU(), task.TID, t.Labels(task), t.Processes.At(task.Process).PID,
				text(t, row.Stack), t.Location(t.Leaf(row.Stack)).Address)
		})
	}
	if folded || !maps.Equal(everything(&m.Tables), everything(before)) || m.Tables.History.Len() > before.History.Len() {
		t.Errorf("folded is %v, or the rows differ", folded)
	}
}

func TestFoldKeepsSumsAndMakesUpNoCall(t *testing.T) {
	for seed := range uint64(3) {
		before := randomTables(seed, 8000)
		stacks := valuesBy(before, func(row *store.Row) string { return text(before, row.Stack) })
		byStepAndOwner := func(t *store.Tables) map[string]uint64 {
			return valuesBy(t, func(row *store.Row) string {
				return fmt.Sprint(byThousands(row.Time), row.Truncated(), t.Processes.At(t.Tasks.At(row.Task).Process).UID)
			})
		}
		m := &Merger{Tables: *before}
		for _, target := range []int{300 << 10, 100 << 10, MinTarget} { // each folds what the last has left
			var folded bool
			m, folded = m.Fold(byThousands, target)
			after := &m.Tables
			if !folded || Size(after) > target || !maps.Equal(byStepAndOwner(after), byStepAndOwner(before)) {
				t.Fatalf("seed %d: for %d bytes it takes %d, folded is %v, or the sums differ", seed, target, Size(after), folded)
			}
			var underMain, all uint64
			for stack, value := range valuesBy(after, func(row *store.Row) string { return text(after, row.Stack) }) {
				if has := matching(stacks, stack); value > has {
					t.Fatalf("seed %d: %s has %d, and the stacks that it may stand for have %d", seed, stack, value, has)
				}
				if all += value; strings.HasPrefix(stack, "f1") {
					underMain += value
				}
			}
			if target > MinTarget && underMain < all*8/10 {
				t.Errorf("seed %d: in %d bytes, the outermost function keeps %d%%", seed, target, 100*underMain/all)
			}
		}
	}
}

// matching adds up the stacks that are a folded one, with any frames or none in place of its [other].
func matching(stacks map[string]uint64, folded string) (value uint64) {
	outer, inner, hasOther := strings.Cut(folded, store.OtherName)
	if !hasOther {
		return stacks[folded]
	}
	for stack, more := range stacks {
		if strings.HasPrefix(stack+";", outer) && strings.HasSuffix(";"+stack, inner) {
			value += more
		}
	}
	return value
}

func TestAProcessThatChanges(t *testing.T) {
	for _, appendOnly := range []bool{false, true} {
		m := New()
		m.AppendOnly = appendOnly
		for _, name := range []string{"sh", "sh", "make"} {
			s := store.New()
			s.Add(&store.Sample{Count: 1, Process: &store.Process{Key: 7, PID: 7, Name: name}})
			from := &s.Snapshot(store.Moment{}).Tables
			m.Add(m.From(from).Row(&from.History.Chunks[0].Rows[0], 0))
		}
		var names []string
		for p := range m.Tables.Processes.All {
			names = append(names, m.Tables.Texts.At(p.Name))
		}
		if want := map[bool]string{false: "make", true: "sh make"}[appendOnly]; strings.Join(names, " ") != want || m.Tables.History.Samples() != 3 {
			t.Errorf("got %v, want %s", names, want)
		}
	}
}
