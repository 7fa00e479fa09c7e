package store_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

// summedViews are read again and again. All but the last have running sums.
func summedViews(v view.View) []view.View {
	return []view.View{
		v, v.SeenBy(0), v.SeenBy(1), v.Program(is("sh")), v.Process(1, 0), v.Process(2, 1).SeenBy(2),
		v.Label(label.Thread, is("gc")), v.Own(),
	}
}

func sorted[Row any](rows []Row) []string {
	var texts []string
	for _, row := range rows {
		texts = append(texts, fmt.Sprint(row))
	}
	slices.Sort(texts)
	return texts
}

// summedTables are those that use running sums.
func summedTables() []func(view.View) []string {
	return []func(view.View) []string{
		func(v view.View) []string { return []string{fmt.Sprintf("%+v", v.Summary())} },
		func(v view.View) []string { return sorted(v.Methods()) },
		func(v view.View) []string { return sorted(v.Functions()) },
		func(v view.View) []string { return sorted(v.Threads()) },
		func(v view.View) []string { return slices.Concat(sorted(v.Images()), sorted(v.Tiers())) },
		func(v view.View) []string {
			return slices.Concat(sorted(v.Processes()), sorted(v.Programs()), sorted(v.Cgroups()))
		},
	}
}

func checkSums(t *testing.T, what string, snapshot *store.Snapshot, which, table int) {
	t.Helper()
	alone := &store.Snapshot{Moment: snapshot.Moment, Tables: snapshot.Tables}
	read := summedTables()[table]
	if got, want := read(summedViews(view.Of(snapshot))[which]), read(summedViews(view.Of(alone))[which]); !slices.Equal(got, want) {
		t.Errorf("%s, view %d, table %d: got\n%q\nwant\n%q", what, which, table, got, want)
	}
}

// The steps have late names, changes of a process's name and owner, and reused PIDs.
func TestRunningSumsAnswerAsAFreshScanDoes(t *testing.T) {
	var rounds, continued int
	for seed := range uint64(12) {
		w := newWorld(seed, 20+300*int(seed%2), 6+40*int(seed%3))
		var snapshots []*store.Snapshot
		most := 0
		for round := 0; round < 80 && !t.Failed(); round++ {
			for range w.IntN(16) {
				switch n := w.IntN(400); {
				case n == 0:
					w.store = store.New() // a reset
				case n < 3:
					w.store.StartRebuild(pick(w, roomy, 60<<10))
				case n < 12:
					w.foldByAge()
				case n < 15:
					w.store.MustTrim(w.now+second, roomy) // even rows that no read has seen
				default:
					w.step()
				}
			}
			moment := w.moment()
			moment.Inline = moment.Inline || seed%4 > 0
			snapshot := w.store.Snapshot(moment)
			if rounds++; snapshot.Series.Sums.Bytes() > 0 {
				continued++
			}
			snapshots = append(snapshots, snapshot)
			what := fmt.Sprint("seed ", seed, ", round ", round)
			for range 10 {
				checkSums(t, what, snapshot, w.IntN(len(summedViews(view.View{}))), w.IntN(len(summedTables())))
			}
			late := snapshots[max(0, len(snapshots)-1-w.IntN(3))] // its reader was overtaken
			checkSums(t, what, late, w.IntN(3), w.IntN(len(summedTables())))
			most = max(most, snapshot.Bytes()/8)
			if kept := snapshot.Series.Sums.Bytes(); kept > most {
				t.Fatalf("%s: the sums take %d bytes, beside %d of samples", what, kept, snapshot.Bytes())
			}
		}
	}
	if continued < rounds/3 {
		t.Errorf("only %d of %d rounds began with sums", continued, rounds)
	}
}

// Each read meets new locations, methods and functions, in a series that nothing ends.
func TestRunningSumsGrowWithTheTables(t *testing.T) {
	for seed := range uint64(4) {
		w := newWorld(seed, 300, 2+20*int(seed%2))
		for round := 0; round < 40 && !t.Failed(); round++ {
			for range w.IntN(12) {
				w.sample()
			}
			moment := w.moment()
			moment.Inline = seed < 3
			snapshot := w.store.Snapshot(moment)
			for table := range summedTables() {
				checkSums(t, fmt.Sprint("seed ", seed, ", round ", round), snapshot, w.IntN(2), table)
			}
		}
	}
}

// Only what a snapshot has seen ends its series. New code gets its late names all the time.
func TestASecondReadScansOnlyTheNewRows(t *testing.T) {
	w := newWorld(1, 20, 6)
	add := func(key store.Key, value uint64) {
		w.now += second
		w.store.Add(&store.Sample{Time: w.now, Process: &store.Process{Key: 1}, Count: 1, Value: value,
			Stack: &keyStack{[]store.Key{key}, func(k store.Key) store.Location { return w.locations[k] }}})
	}
	add(0, 1)
	add(0, 10)
	first := w.store.Snapshot(store.Moment{})
	view.Of(first).Summary()
	first.History.Chunks[0].Rows[1].Value = 0 // so that a scan would show
	add(1, 100)
	w.store.Rename(1, w.locations[2])
	w.store.Replace(w.now, map[store.Key][]store.Span{1: {{Key: 3, Location: w.locations[3]}}})
	w.store.MustTrim(w.now-second, roomy)
	if s := view.Of(w.store.Snapshot(store.Moment{})).Summary(); s.Value != 111 || s.Folded != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestReadersShareRunningSums(t *testing.T) {
	w := newWorld(1, 20, 6)
	var readers sync.WaitGroup
	for round := range 40 {
		for range 10 {
			w.sample()
		}
		snapshot := w.store.Snapshot(w.moment())
		for table := range summedTables() {
			readers.Go(func() { checkSums(t, "at once", snapshot, round%2, table) })
		}
	}
	readers.Wait()
}
