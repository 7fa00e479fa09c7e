package flame

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// spelled is samples by stack, each stack being names that end in a semicolon.
type spelled map[string]uint64

func (s spelled) add(sample fakeview.Sample) {
	var stack strings.Builder
	for _, f := range sample.Stack {
		stack.WriteString(f.Method + ";")
	}
	s[stack.String()] += sample.Count
}

func (t *tree) spell(rows []row) spelled {
	s := spelled{}
	for _, r := range rows {
		stack := ""
		for node := r.node; node != 0; node = t.nodes[node].parent {
			stack = t.names[t.nameOf(node)].full + ";" + stack
		}
		s[stack] += r.samples
	}
	return s
}

// checkRightOrMarked gives each true stack to the most exact one that can stand for it, and wants the same counts.
func checkRightOrMarked(t *testing.T, got, truth spelled) {
	t.Helper()
	want := spelled{}
	for stack, count := range truth {
		leaf := stack[strings.LastIndexByte(stack[:len(stack)-1], ';')+1:]
		shown := stack
		for callers := stack; got[shown] == 0; {
			if callers == "" {
				t.Fatalf("nothing stands for %s", stack)
			}
			callers = callers[:strings.LastIndexByte(callers[:len(callers)-1], ';')+1]
			if shown = callers + leftOutName + ";" + leaf; got[shown] == 0 || callers+leaf == stack {
				shown = callers + leftOutName + ";"
			}
		}
		want[shown] += count
	}
	if !maps.Equal(want, got) {
		t.Fatal(cmp.Diff(want, got))
	}
}

func TestPrunedStacksAreRightOrMarked(t *testing.T) {
	for seed := range uint64(3) {
		stacks, truth := serviceStacks(seed, 400), spelled{}
		for _, s := range stacks {
			truth.add(s)
		}
		p := newProfile(graph(stacks...))
		for _, budget := range []int{0, 3000, 30_000, math.MaxInt32} {
			tree := p.prune(budget, p.byThread())
			got := tree.spell(tree.rows)
			checkRightOrMarked(t, got, truth)
			if whole := maps.Equal(got, truth); whole != (budget == math.MaxInt32) || whole != (tree.leftOutNote() == "") {
				t.Errorf("budget %d: %d of %d stacks, and the note %q", budget, len(got), len(truth), tree.leftOutNote())
			}
		}
	}
}

func TestInnermostFramesOutliveTheirCallers(t *testing.T) {
	stacks, want := deepStacks(1, 200, 100), map[string]uint64{}
	for _, s := range stacks {
		want[s.Stack[len(s.Stack)-1].Method] += s.Count
	}
	p := newProfile(graph(stacks...))
	tree, got := p.prune(10_000, p.byThread()), map[string]uint64{}
	for _, r := range tree.rows {
		got[tree.names[tree.nameOf(r.node)].full] += r.samples
	}
	if diff := cmp.Diff(want, got); diff != "" || tree.shareLeftOut(tree.rows) != 1 {
		t.Errorf("%s\n%s", tree.leftOutNote(), diff)
	}
}

func TestThreadsGiveUpDetailButNoSamples(t *testing.T) {
	var stacks []fakeview.Sample
	truth, methods := map[int32]spelled{}, numbered("f", 300)
	for tid := range int32(200) {
		truth[tid+1] = spelled{}
		for i, method := range methods {
			s := in("shop", 1, "worker", tid+1, stack(uint64(1+i%50), "main", methods[i%7], method))
			stacks = append(stacks, s)
			truth[tid+1].add(s)
		}
	}
	p := newProfile(graph(stacks...))
	tree := p.prune(treeBytes, p.byThread())
	for i, thread := range tree.threads {
		checkRightOrMarked(t, tree.spell(tree.threadRows[i]), truth[thread.tid])
	}
	if len(tree.threads) != len(truth) || tree.leftOutNote() != "" || tree.threadsNote() == "" {
		t.Errorf("%d threads, and the notes %q and %q", len(tree.threads), tree.leftOutNote(), tree.threadsNote())
	}
}

func TestNarrowThreadsAreMerged(t *testing.T) {
	var all []thread
	var widths []float64
	for i := range int32(4 * maxThreads) {
		all, widths = append(all, thread{fmt.Sprint("p", i), i + 1, i + 1, "t"}), append(widths, float64(-i))
	}
	kept, positions := mergeNarrowThreads(slices.Clone(all), widths)
	var got []thread
	for i := 0; i < len(all); i += maxThreads {
		got = append(got, kept[positions[i]])
	}
	want := []thread{all[0], {"p1000", 1001, 0, view.OtherName}, {"p2000", 0, 0, view.OtherName}, {view.OtherName, 0, 0, view.OtherName}}
	if !slices.Equal(got, want) || len(kept) != 3*maxThreads+1 {
		t.Errorf("%d threads, among them %v", len(kept), got)
	}
}
