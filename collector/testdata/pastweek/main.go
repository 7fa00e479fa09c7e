// Pastweek simulates the past of a week of 16 half-busy cores at 99 Hz, up to now.
//
//	pastweek SESSION_FILE PAST_DIR
//
// Each stack is the outer frames of one of the session's and, from a frame that they share, the inner frames of another. So they
// are at least as varied as the session's, however many there are. Two hours go through the real writer. The others are copies
// of those, at other times, which the real writer then holds to the default limits.
package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/write"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
)

const (
	second, hour = store.Time(time.Second), store.Time(time.Hour)

	busyCores, hz    = 8, 99
	realHours, hours = 2, 7 * 24
)

var (
	series = file.SeriesOf("default", "cpu-clock")
	limits = write.Limits{Retain: 8 * 24 * time.Hour, RetainBytes: 1 << 30, Memory: 256 << 20}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	saved := must(session.NewDir("").OpenFile(os.Args[1], nil)).Counters[0]
	scratch := must(os.MkdirTemp(filepath.Dir(os.Args[2]), "hours"))
	defer os.RemoveAll(scratch)
	simulate(file.OSDisk(scratch), &saved)
	end := file.Floor(store.Time(time.Now().UnixNano()), time.Hour)
	copyHours(file.OSDisk(scratch), file.OSDisk(os.Args[2]), end-hours*hour)
	upkeep(newWriter(file.OSDisk(os.Args[2]), nil), write.Clock{WallOffset: int64(end)})
}

func newWriter(disk file.Disk, status []session.Field) *write.Writer {
	w := write.New(write.Config{Disk: disk, Boot: "simulated", Daemon: "simulated", Retake: engine.Rows.Retake,
		Status: func(*engine.Round) []session.Field { return status }})
	w.SetLimits(limits)
	return w
}

func upkeep(w *write.Writer, clock write.Clock) {
	for w.UpkeepDue() {
		check(w.Upkeep(clock, func() bool { return true }))
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func simulate(disk file.Disk, saved *session.Counter) {
	status := slices.DeleteFunc(saved.Status, func(line session.Field) bool { return slices.Contains([]string{"state", "since", "lost"}, line.Key) })
	w, stacks := newWriter(disk, status), newSplicer(&saved.Samples.Tables)
	var (
		live  *store.Store
		tail  *store.Tail
		spent time.Duration
	)
	for now, rounds := store.Time(0), 0; now < realHours*hour; rounds++ {
		r := engine.Round{Counter: "default", Event: event.Event{Name: saved.Event, Unit: saved.Unit}, State: new(engine.Snapshot)}
		if live == nil {
			live = store.New()
			tail = live.Tail()
		}
		r.Since, r.End = now, min(now+7*second, now/hour*hour+hour)
		r.Runs = []store.Period{{From: r.Since, To: r.End}}
		for ; now < r.End; now += second {
			for i := range store.Time(busyCores * hz) {
				live.Add(stacks.sample(now + i*second/(busyCores*hz)))
			}
		}
		if rounds == 8 {
			nodes := func(t *store.Tables) float64 { return float64(t.Nodes.Len()) / float64(t.History.Len()) }
			exact := merge.New()
			source := exact.From(&saved.Samples.Tables)
			for row := range saved.Samples.History.From(0) {
				exact.Tables.History.Append(source.Row(row, row.Time))
			}
			fmt.Printf("new frames a sample\t%.1f\t%.1f in the session\n", nodes(&live.Snapshot(store.Moment{}).Tables), nodes(&exact.Tables))
		}
		before, from := cpuTime(), tail.Position()
		tail.Mark()
		r.Tables, r.Last = *tail.Take(), live.Bytes() > 64<<20
		r.Rows = engine.RowsOf(tail, from, tail.Position())
		w.Add([]engine.Round{r})
		check(w.Flush(write.Routine, now))
		upkeep(w, write.Clock{Now: now})
		if spent += cpuTime() - before; r.Last {
			live = nil
		}
	}
	fmt.Printf("keeping a sample\t%.1f µs\n", spent.Seconds()*1e6/(realHours*3600*busyCores*hz))
}

// copyHours copies the seconds and minutes of only the latest hours, though more than the limit can hold.
func copyHours(from, to file.OSDisk, start store.Time) {
	groups := must(file.List(from, series, true))
	parts := groups[len(groups)-1].Hours.Last
	check(to.Mkdir(string(series)))
	var bytes [file.Hours + 1]int64
	for copied := hours/realHours - 1; copied >= 0; copied-- {
		shift, room := start+store.Time(copied)*realHours*hour, bytes
		for _, g := range groups {
			for f := range g.Files {
				if room[f.Level] > limits.RetainBytes*6/10 {
					continue
				}
				bytes[f.Level] += f.Size
				o := must((&file.Reader{Disk: from}).Open(f.Name))
				o.WallOffset += int64(shift)
				name := o.Head.Name(series, f.First+uint64(copied)*parts, f.Last+uint64(copied)*parts, f.Level)
				check(to.Create(name.Path(), withHead(must(from.Read(f.Path(), 0, f.Size)), o.Head)))
			}
		}
	}
}

func withHead(data []byte, head *file.Head) []byte {
	const start = 12
	content := must(json.Marshal(head))
	block := append(binary.LittleEndian.AppendUint32(nil, uint32(len(content))), content...)
	block = binary.LittleEndian.AppendUint32(block, crc32.Checksum(block, crc32.MakeTable(crc32.Castagnoli)))
	return slices.Concat(data[:start], block, data[start+8+binary.LittleEndian.Uint32(data[start:]):])
}

// splicer makes new stacks of a session's. It is the store.Stack of its latest sample.
type splicer struct {
	*rand.Rand
	tables *store.Tables
	rows   []*store.Row
	stacks [][]store.LocationID   // innermost first
	inner  [][][]store.LocationID // by location: the frames from there inwards, in each sample that has it
	stack  []store.LocationID
}

func newSplicer(t *store.Tables) *splicer {
	s := &splicer{Rand: rand.New(rand.NewPCG(1, 2)), tables: t, rows: slices.Collect(t.History.From(0)), inner: make([][][]store.LocationID, t.Locations.Len())}
	for _, row := range s.rows {
		var stack []store.LocationID
		for id := t.Stacks.At(row.Stack).Node; !id.IsRoot(); id = t.Nodes.At(id).Parent {
			stack = append(stack, t.Nodes.At(id).Location)
		}
		for i, location := range stack {
			s.inner[location] = append(s.inner[location], stack[:i+1])
		}
		s.stacks = append(s.stacks, stack)
	}
	return s
}

func (s *splicer) sample(at store.Time) *store.Sample {
	t, i := s.tables, s.IntN(len(s.rows))
	task, outer := t.Tasks.At(s.rows[i].Task), s.stacks[i]
	cut := s.IntN(len(outer))
	choices := s.inner[outer[cut]]
	s.stack = append(append(s.stack[:0], choices[s.IntN(len(choices))]...), outer[cut+1:]...)
	p := t.Processes.At(task.Process)
	return &store.Sample{
		Time: at, TID: task.TID, Labels: t.Labels(task), CPU: s.Int32N(2 * busyCores), Count: 1, Value: uint64(second / hz), Stack: s,
		Process: &store.Process{Key: p.Key, PID: p.PID, Name: t.Texts.At(p.Name), Program: t.Texts.At(p.Program), Cmdline: t.Texts.At(p.Cmdline)},
	}
}

func (s *splicer) Len() int { return len(s.stack) }

func (s *splicer) Key(i int) store.Key { return store.Key(s.stack[i]) }

func (s *splicer) Location(i int) store.Location { return s.tables.Location(s.stack[i]) }
