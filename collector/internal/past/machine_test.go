package past

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/read"
	"github.com/proffs/proffs/collector/internal/past/write"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
)

const (
	second = store.Time(time.Second)
	hour   = store.Time(time.Hour)
	// epoch is the Unix time of the monotonic clock's 0.
	epoch = 1_800_000_000 * second
	roomy = 1 << 30
)

var (
	series        = file.SeriesOf("default", "cpu-clock")
	defaultLimits = write.Limits{Retain: 7 * 24 * time.Hour, RetainBytes: 1 << 30, Memory: 256 << 20}
)

// calls is a stack of the functions f0, f1 …, innermost first.
type calls []store.Key

func (c calls) Len() int            { return len(c) }
func (c calls) Key(i int) store.Key { return c[i] }

func (c calls) Location(i int) store.Location { return function(fmt.Sprint("f", c[i])) }

func function(name string) store.Location {
	return store.Location{Image: "/bin/app", Tier: store.Native, Frames: []store.Frame{{Method: name, File: "app.c", Line: 1}}}
}

// workload gives the samples of a second. Their values are all but unique, so a sum shows one that is lost or counted twice.
type workload func(at store.Time) []store.Sample

// randomWorkload has so many samples in every so many seconds.
func randomWorkload(samples, seconds, functions int) workload {
	return func(at store.Time) (all []store.Sample) {
		if at/second%store.Time(seconds) != 0 {
			return nil
		}
		r := rand.New(rand.NewPCG(uint64(at), 1))
		for range samples {
			stack := calls{store.Key(r.IntN(functions)), store.Key(r.IntN(functions)), store.Key(r.IntN(3)), 0}
			pid := 1 + r.Int32N(3)
			all = append(all, store.Sample{
				Time: at + store.Time(r.Int64N(int64(second))), TID: pid, CPU: r.Int32N(2), Count: 1, Value: r.Uint64N(1 << 32), Stack: stack[r.IntN(2):],
				Process: &store.Process{Key: store.ProcessKey(pid), PID: pid, Name: fmt.Sprint("p", pid), Program: "/bin/app", Start: second},
			})
		}
		return all
	}
}

// daemon is a writer, and what an engine would give it.
type daemon struct {
	*write.Writer
	work      workload
	event     string
	now       store.Time
	began     store.Time
	offset    store.Time
	recording *ingest.Recording
	tail      *store.Tail
	history   store.Time
}

func newDaemon(disk file.Disk, boot string, now store.Time, limits write.Limits, work workload) *daemon {
	d := &daemon{work: work, event: "cpu-clock", now: now, began: now, offset: epoch, history: hour}
	d.Writer = write.New(write.Config{
		Disk: disk, Boot: boot, Daemon: fmt.Sprint(boot, now), Retake: engine.Rows.Retake,
		Status: func(*engine.Round) []session.Field { return []session.Field{{Key: "hz", Value: "99"}} },
	})
	d.SetLimits(limits)
	d.reset()
	return d
}

func (d *daemon) reset() {
	d.recording = &ingest.Recording{Samples: store.New()}
	d.tail = d.recording.Samples.Tail()
}

// take runs the workload for a time, and hands its samples to the writer.
func (d *daemon) take(length store.Time, last bool) {
	r := engine.Round{Counter: "default", Event: event.Event{Name: d.event, Unit: "nanoseconds"}, State: new(engine.Snapshot), Last: last}
	r.Moment = store.Moment{Since: d.now, End: d.now + length, WallOffset: int64(d.offset), Runs: []store.Period{{From: d.now, To: d.now + length}}}
	for ; d.now < r.End; d.now += second {
		for _, sample := range d.work(d.now) {
			d.recording.Samples.Add(&sample)
		}
	}
	from := d.tail.Position()
	if d.tail.Mark() {
		r.Tables = *d.tail.Take()
	}
	r.Rows, r.LargestKey = engine.RowsOf(d.tail, from, d.tail.Position()), d.recording.Samples.LargestKey()
	r.Renames, d.recording.Renames = d.recording.Renames, ingest.Renames{}
	d.Add([]engine.Round{r})
	d.tail.Guard(roomy, func(store.Time) { _ = d.recording.Samples.Trim(d.now-d.history, roomy) })
}

func (d *daemon) upkeep() (err error) {
	clock := write.Clock{Now: d.now, WallOffset: int64(d.offset), LeastOffset: int64(min(d.offset, epoch)), Uptime: time.Duration(d.now - d.began)}
	for err == nil && d.UpkeepDue() {
		err = d.Upkeep(clock, func() bool { return true })
	}
	return err
}

// run is rounds of a length, on a disk that works.
func (d *daemon) run(t testing.TB, total, length store.Time) {
	t.Helper()
	for end := d.now + total; d.now < end; {
		d.take(length, false)
		must(t, d.Flush(write.Routine, d.now))
		must(t, d.upkeep())
	}
}

func (d *daemon) shutDown(t testing.TB) {
	t.Helper()
	d.CloseAll()
	must(t, d.Flush(write.Closing, d.now))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tally is values by a key of text: the naive model.
type tally map[string]uint64

func (m tally) sum() (total uint64) {
	for _, value := range m {
		total += value
	}
	return total
}

// keyFunc makes a tally's key of a Unix time, a process's name and a stack, innermost first.
type keyFunc func(at store.Time, process string, stack []string) string

func bySecondAndStack(at store.Time, process string, stack []string) string {
	return fmt.Sprint(at/second, " ", process, " ", strings.Join(stack, "<"))
}

func byHourAndMethod(at store.Time, process string, stack []string) string {
	return fmt.Sprint(at/hour, " ", process, " ", stack[0])
}

// expect adds the samples of a period of the monotonic clock.
func (m tally) expect(work workload, p store.Period, offset store.Time, key keyFunc) tally {
	for at := p.From; at < p.To; at += second {
		for _, s := range work(at) {
			var stack []string
			for i := range s.Stack.Len() {
				stack = append(stack, s.Stack.Location(i).Frames[0].Method)
			}
			m[key(s.Time+offset, s.Process.Name, stack)] += s.Value
		}
	}
	return m
}

func methodsOf(t *store.Tables, stack store.StackID) (methods []string) {
	for id := t.Stacks.At(stack).Node; !id.IsRoot(); id = t.Nodes.At(id).Parent {
		methods = append(methods, t.Texts.At(t.Methods.At(t.Frames.At(t.Locations.At(t.Nodes.At(id).Location).First).Method).Name))
	}
	return methods
}

func tallyOf(t *store.Tables, key keyFunc) tally {
	m := tally{}
	for row := range t.History.From(0) {
		m[key(row.Time, t.Texts.At(t.Processes.At(t.Tasks.At(row.Task).Process).Name), methodsOf(t, row.Stack))] += row.Value
	}
	return m
}

func load(t testing.TB, disk file.Disk, p store.Period, budget int) *read.Loaded {
	t.Helper()
	loaded, err := read.New(disk).Load(series, read.Window{Period: p, ByTime: true}, budget, nil)
	must(t, err)
	return loaded
}

func wantTally(t testing.TB, what string, got, want tally) {
	t.Helper()
	if maps.Equal(got, want) {
		return
	}
	both := maps.Clone(got)
	maps.Copy(both, want)
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(key string) bool { return got[key] == want[key] })
	t.Fatalf("%s: %d of %d rows differ, the first being %q with %d in place of %d", what, len(keys), len(both), keys[0], got[keys[0]], want[keys[0]])
}

// inUnix moves a period of the monotonic clock.
func inUnix(from, to store.Time) store.Period {
	return store.Period{From: epoch + from, To: epoch + to}
}
