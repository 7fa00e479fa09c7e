package store_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

func saved(t *testing.T, snapshot *store.Snapshot) *store.Snapshot {
	t.Helper()
	dir := session.NewDir(t.TempDir())
	if err := dir.Save("s", &session.Session{Counters: []session.Counter{{Name: "c", Samples: snapshot}}}, false, 0); err != nil {
		t.Fatal(err)
	}
	s, err := dir.Open("s", nil)
	if err != nil {
		t.Fatal(err)
	}
	return s.Counters[0].Samples
}

// randomView narrows a snapshot in a way that depends only on seed, and returns the model of that view too.
func randomView(w *world, snapshot *store.Snapshot, seed uint64) (view.View, *model) {
	copied := *w
	copied.Rand = rand.New(rand.NewPCG(seed, 2))
	m := &model{world: &copied, Moment: snapshot.Moment, viewer: pick(&copied, -1, -1, -1, 0, 1), to: math.MaxInt64}
	v := view.Of(snapshot)
	for range m.IntN(4) {
		v = m.narrow(v)
	}
	if m.viewer >= 0 {
		v = v.SeenBy(uint32(m.viewer))
	}
	return v, m
}

func requireSame(t *testing.T, what string, want, got answers) {
	t.Helper()
	if !maps.Equal(want, got) {
		t.Fatalf("%s (-want +got):\n%.4000s", what, cmp.Diff(want, got))
	}
}

func TestLiveAndSavedViewsMatchTheModel(t *testing.T) {
	for seed := range uint64(25) {
		w := newWorld(seed, 20, 6)
		w.sample()
		var (
			earlier     view.View
			wantEarlier = ask(earlier)
		)
		for round := range 3 {
			for range 120 {
				switch w.IntN(50) {
				case 0:
					w.foldByAge()
				case 1, 2:
					w.store.StartRebuild(roomy)
				default:
					w.step()
				}
			}
			requireSame(t, "an earlier snapshot", wantEarlier, ask(earlier))
			live := w.store.Snapshot(w.moment())
			earlier = view.Of(live)
			wantEarlier = ask(earlier)
			file := saved(t, live)
			for range 6 {
				choice := w.Uint64()
				v, m := randomView(w, live, choice)
				want := m.answers()
				requireSame(t, fmt.Sprint("live, seed ", seed, " round ", round), want, ask(v))
				v, _ = randomView(w, file, choice)
				requireSame(t, fmt.Sprint("saved, seed ", seed, " round ", round), want, ask(v))
				if round == 2 {
					checkRows(t, v)
				}
			}
		}
	}
}

// checkRows checks that every table adds up, and that a row's own view has exactly its samples.
func checkRows(t *testing.T, v view.View) {
	t.Helper()
	sums, checked := answers{}, make(map[string]int)
	row := func(table string, w view.Weight, own view.View, hasView bool) {
		t.Helper()
		sums.add(w, table)
		if checked[table]++; hasView && checked[table] < 25 && own.Summary().Weight != w {
			t.Fatalf("a row of %s has %v, and its view %v", table, w, own.Summary().Weight)
		}
	}
	for _, r := range v.Processes() {
		row("processes", r.Weight, v.Process(r.PID, r.Back), !r.Other)
	}
	for _, r := range v.Programs() {
		row("programs", r.Weight, v.Program(is(r.Name)), true)
	}
	for _, r := range v.Threads() {
		own := v.Thread(r.TID)
		if r.Shared {
			own = own.Process(r.PID, r.Back)
		}
		row("threads", r.Weight, own, !r.Other)
	}
	for _, r := range v.Images() {
		row("images", r.Weight, v.ImagePath(is(r.Path)), true)
	}
	for _, r := range v.Methods() {
		row("methods", r.Weight, v.ImagePath(is(r.Image)).Method(is(r.Method)), true)
	}
	for _, r := range v.Functions() {
		own := v.ImagePath(is(r.Image)).Function(r.Offset)
		if r.Offset == 0 {
			own = v.ImagePath(is(r.Image)).Method(is(r.Method))
		}
		row("functions", r.Weight, own, !r.NoView)
	}
	for _, r := range v.CPUs() {
		row("cpus", r.Weight, v.CPU(r.CPU), !r.Other)
	}
	for _, r := range v.Cgroups() {
		row("cgroups", r.Weight, v.Cgroup(is(r.Path)), true)
	}
	for _, r := range v.Tiers() {
		row("tiers", r.Weight, v.Tier(r.Tier), true)
	}
	for _, r := range v.Timeline() {
		row("timeline", r.Weight, v.Between(r.UnixSecond, r.UnixSecond+1), !r.Other)
	}
	for _, r := range v.Lines() {
		sums.add(r.Weight, "lines")
	}
	for _, r := range v.Addresses() {
		sums.add(r.Weight, "addresses")
	}
	for _, r := range fakeview.Stacks(v) {
		sums.add(r.Weight, "stacks")
	}
	for r := range v.Traces() {
		sums.add(r.Weight, "traces")
	}
	all := v.Summary().Weight
	for table, sum := range sums {
		if sum != all {
			t.Fatalf("%s adds up to %v, want %v", table, sum, all)
		}
	}
	if all.Samples > 0 && len(sums) != 14 {
		t.Fatalf("only these tables have rows: %v", sums)
	}
}

func TestAFullStoreKeepsEveryOwnersSamplesAndTheRecentOnesWhole(t *testing.T) {
	for seed := range uint64(3) {
		w := newWorld(seed, 3000, 2000)
		for i := range 8000 {
			if w.step(); i%(50<<(3*seed)) == 0 {
				w.store.AwaitRebuild()
				if w.store.MustTrim(0, store.MinBudget); w.store.Bytes() > store.MinBudget {
					t.Fatalf("seed %d: %d bytes after Trim", seed, w.store.Bytes())
				}
			}
		}
		live := w.store.Snapshot(w.moment())
		file := saved(t, live)
		if s := view.Of(live).Summary(); s.Other == 0 || s.Folded == s.Samples {
			t.Fatalf("seed %d: want both cut stacks and history, got %+v", seed, s)
		}
		for viewer := -1; viewer < 3; viewer++ {
			v, m := view.Of(live), &model{world: w, Moment: live.Moment, viewer: viewer, to: math.MaxInt64}
			if viewer >= 0 {
				v = v.SeenBy(uint32(viewer))
			}
			var want view.Weight
			for _, f := range w.facts {
				if m.sees(f.Process) {
					want = view.Weight{Samples: want.Samples + f.Count, Value: want.Value + f.Value}
				}
			}
			if got := v.Summary().Weight; got != want {
				t.Fatalf("seed %d: viewer %d has %v, want %v", seed, viewer, got, want)
			}
			from := v.Summary().HistoryFrom.Unix() + 1
			m.from = from * 1e9
			m.filters = append(m.filters, func(f *fact, _ []view.TraceFrame) bool { return unixNano(f.Time) >= m.from })
			requireSame(t, "the history", withoutHistoryFrom(m.answers()), withoutHistoryFrom(ask(v.Between(from, math.MaxInt64))))
		}
		checkRows(t, view.Of(live))
		for range 4 {
			choice := w.Uint64()
			a, _ := randomView(w, live, choice)
			b, _ := randomView(w, file, choice)
			requireSame(t, "saved", ask(a), ask(b))
			checkRows(t, a)
		}
	}
}

func withoutHistoryFrom(a answers) answers {
	maps.DeleteFunc(a, func(row string, _ view.Weight) bool { return len(row) > 12 && row[:12] == "history from" })
	return a
}

func TestSnapshotsHoldStillWhileTheWriterGoesOn(t *testing.T) {
	w := newWorld(1, 2000, 500)
	type shot struct {
		view    view.View
		samples uint64
	}
	shots := make(chan shot)
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for s := range shots {
				if first := ask(s.view); first["all\n"].Samples != s.samples || !maps.Equal(first, ask(s.view)) {
					t.Errorf("a snapshot of %d samples has %v, or changed", s.samples, first["all\n"])
				}
			}
		})
	}
	for i := range 5000 {
		if w.step(); i%40 == 0 {
			w.store.MustTrim(w.now-60*second, store.MinBudget)
		}
		if i%500 == 499 {
			s := shot{view: view.Of(w.store.Snapshot(w.moment()))}
			for _, f := range w.facts {
				s.samples += f.Count
			}
			shots <- s
		}
	}
	close(shots)
	readers.Wait()
}
