package engine

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// churn feeds an engine the records of a busy build machine, on a clock of its own. Its PIDs are beyond any real one.
type churn struct {
	loop   *Loop
	sink   *ingest.Sink
	random *rand.Rand
	now    perf.Time
	code   resolve.Mapping // of this test's own binary, which every process runs under some path
	hot    []hotMethod

	processes, samples uint64
}

// hotMethod is a function of this binary in which a share of the samples is taken.
type hotMethod struct {
	address uint64
	percent int
	samples uint64
}

func hot(function any, percent int) hotMethod {
	return hotMethod{address: uint64(reflect.ValueOf(function).Pointer()), percent: percent}
}

func newChurn(t testing.TB, memory string, ownsProcess bool) *churn {
	e := newEngine(t, "memory="+memory)
	k, _ := startFake(e, DefaultCounter)
	h := &churn{loop: NewLoop(e.Engine, ownsProcess), sink: &k.sink, random: rand.New(rand.NewPCG(1, 1)), now: perf.Now()}
	h.hot = []hotMethod{hot(startFake, 20), hot(newChurn, 8), hot(New, 2)}
	for _, m := range must(resolve.ReadMappings(resolve.PID(os.Getpid()))) {
		if m.Start <= h.hot[0].address && h.hot[0].address < m.End {
			h.code = m
		}
	}
	return h
}

// run is one short process: a binary that may be new, JIT code that is, and stacks that have never been seen.
func (h *churn) run(lasting time.Duration) {
	const firstPID, jitStart = 5_000_000, 0x7f00_0000_0000
	p, pid := h.sink.Pipeline, int32(firstPID+h.processes%1_000_000)
	h.processes++
	build := h.processes/2000 + h.random.Uint64N(8)
	var path strings.Builder // the same file by another spelling
	for ; build > 0; build /= 2 {
		path.WriteString([]string{"/.", "//."}[build%2])
	}
	p.Processes.Comm(perf.Comm{PID: pid, TID: pid, Name: fmt.Sprint("job", h.random.IntN(50)), Exec: true}, h.now)
	p.Processes.Map(perf.Mmap{
		PID: pid, Start: h.code.Start, Length: h.code.End - h.code.Start, Offset: h.code.Offset,
		Path: path.String() + h.code.Path, Device: h.code.Device, Inode: h.code.Inode,
	}, h.now)
	hasJIT := h.random.IntN(20) == 0
	if hasJIT {
		p.Processes.Map(perf.Mmap{PID: pid, Start: jitStart, Length: 1 << 30, Path: "//anon"}, h.now)
	}
	for range 3 {
		chain := make([]uint64, 4+h.random.IntN(12))
		for i := range chain {
			chain[i] = h.code.Start + 4096 + h.random.Uint64N(3000)*400
		}
		if method := h.pickHot(); method != nil {
			chain[0] = method.address
			method.samples++
		} else if hasJIT {
			chain[0] = jitStart + h.random.Uint64N(1<<30)
		}
		h.samples++
		from, _ := p.OriginOf(&perf.Sample{Time: h.now, PID: pid, TID: pid})
		h.sink.Add(from, &resolve.Sample{Time: h.now, IP: chain[0], UserChain: chain}, ingest.Weight{Samples: 1, Value: 1})
	}
	h.now += perf.Time(lasting)
	p.Processes.Exit(perf.Task{PID: pid, TID: pid}, h.now)
}

func (h *churn) pickHot() *hotMethod {
	lot := h.random.IntN(100)
	for i := range h.hot {
		if lot -= h.hot[i].percent; lot < 0 {
			return &h.hot[i]
		}
	}
	return nil
}

// housekeep is the loop's work, once all that is waiting has been named and any rebuild has finished.
func (h *churn) housekeep() {
	p := h.sink.Pipeline
	for p.Deliver(); p.Waiting(h.now); p.Deliver() {
		time.Sleep(100 * time.Microsecond)
	}
	p.BeginDrain(h.now)
	p.Advance(h.now)
	h.loop.keepWithinMemory()
	samples := h.sink.Recording.Samples
	for started, finished := samples.Rebuilding(); started && !finished; started, finished = samples.Rebuilding() {
		time.Sleep(100 * time.Microsecond)
	}
	h.loop.adoptRebuilds()
}

func sum[Row any](rows []Row, samples func(Row) uint64) (total uint64) {
	for _, row := range rows {
		total += samples(row)
	}
	return total
}

// check fails unless every table adds up, the hot methods have kept their shares, and the summary has what the notes
// say of folding.
func (h *churn) check(t testing.TB) {
	v := view.Of(h.sink.Recording.Samples.Snapshot(store.Moment{End: h.now}))
	summary, methods := v.Summary(), v.Methods()
	for table, samples := range map[string]uint64{
		"samples":   summary.Samples,
		"processes": sum(v.Processes(), func(r view.ProcessRow) uint64 { return r.Samples }),
		"programs":  sum(v.Programs(), func(r view.ProgramRow) uint64 { return r.Samples }),
		"threads":   sum(v.Threads(), func(r view.ThreadRow) uint64 { return r.Samples }),
		"images":    sum(v.Images(), func(r view.ImageRow) uint64 { return r.Samples }),
		"methods":   sum(methods, func(r view.MethodRow) uint64 { return r.Samples }),
		"cpus":      sum(v.CPUs(), func(r view.CPURow) uint64 { return r.Samples }),
		"cgroups":   sum(v.Cgroups(), func(r view.CgroupRow) uint64 { return r.Samples }),
		"tiers":     sum(v.Tiers(), func(r view.TierRow) uint64 { return r.Samples }),
		"timeline":  sum(v.Timeline(), func(r view.SecondRow) uint64 { return r.Samples }),
		"lines":     sum(v.Lines(), func(r view.LineRow) uint64 { return r.Samples }),
		"stacks":    sum(v.CallTree(nil).Stacks[0], func(s view.StackEnd) uint64 { return s.Samples }),
	} {
		if samples != h.samples {
			t.Errorf("%s has %d of %d samples", table, samples, h.samples)
		}
	}
	if processes := sum(v.Programs(), func(r view.ProgramRow) uint64 { return uint64(r.Processes) }); processes != h.processes {
		t.Errorf("programs counts %d of %d processes", processes, h.processes)
	}
	byName := map[string]uint64{}
	for _, row := range methods {
		byName[row.Method] += row.Samples
	}
	percent := func(samples uint64) float64 { return 100 * float64(samples) / float64(h.samples) }
	for _, method := range h.hot {
		name := runtime.FuncForPC(uintptr(method.address)).Name()
		got, want := percent(byName[name]), percent(method.samples)
		if t.Logf("%s has %.2f%%, and had %.2f%%", name, got, want); math.Abs(got-want) > want/20 {
			t.Errorf("%s has lost its share", name)
		}
	}
	if summary.Folded == 0 || summary.Other == 0 {
		t.Errorf("%d samples are folded, %d of them into [other]", summary.Folded, summary.Other)
	}
}

func TestTotalsSurviveChurn(t *testing.T) {
	h := newChurn(t, "32M", false)
	for range 40 {
		for range 200 {
			h.run(time.Second)
		}
		h.housekeep()
	}
	h.check(t)
}

// BenchmarkMonth replays a month with a new process each second. Run it with -benchtime=1x -v.
func BenchmarkMonth(b *testing.B) {
	for b.Loop() {
		h := newChurn(b, "64M", true)
		peak := 0
		for day := 1; day <= 30; day++ {
			for range 24 * 12 {
				for range 300 {
					h.run(time.Second)
				}
				h.housekeep()
			}
			if day%7 == 0 || day == 30 {
				resident := takePeakResident()
				peak = max(peak, resident)
				b.Logf("to day %d: %d processes; at most %d MB resident; %d descriptors, %d goroutines, %d threads", day, h.processes,
					resident>>20, len(must(os.ReadDir("/proc/self/fd"))), runtime.NumGoroutine(), len(procs.Threads(int32(os.Getpid()))))
			}
		}
		h.check(b)
		b.ReportMetric(float64(peak)/(1<<20), "peak-MB")
	}
}

// takePeakResident returns the kernel's high-water mark in bytes, and starts it afresh.
func takePeakResident() int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), "VmHWM:")
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		panic(err)
	}
	return must(strconv.Atoi(strings.Fields(rest)[0])) << 10
}
