package collector

import (
	"debug/elf"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// churn feeds a collector the records of a busy build machine, on a clock of its own. Its PIDs are beyond any real one.
type churn struct {
	c      *Collector
	source *source
	random *rand.Rand
	now    perf.Time
	code   resolve.Mapping // of this test's own binary, which every process runs under some path
	hot    uint64          // an address in it

	processes, samples, hotSamples uint64
}

const churnHotMethod = "github.com/proffs/proffs/collector.ownCPU"

func newChurn(config Config) *churn {
	c := must(Open(config))
	c.loop.stop() // its clock is the real one
	k := &counter{name: defaultName, recording: newRecording(), running: true}
	k.options, k.event = option.Counter{Hz: 99}, must(c.machine.Parse(defaultEvent))
	c.counters[defaultName] = k
	h := &churn{c: c, source: &source{counter: k}, random: rand.New(rand.NewPCG(1, 1)), now: perf.Now(), hot: uint64(reflect.ValueOf(ownCPU).Pointer())}
	for _, m := range must(resolve.ReadMappings(resolve.PID(os.Getpid()))) {
		if m.Start <= h.hot && h.hot < m.End {
			h.code = m
		}
	}
	binary := must(elf.Open(h.code.Path))
	defer binary.Close()
	const noteHeaderBytes = 16
	h.code.BuildID = hex.EncodeToString(must(binary.Section(".note.gnu.build-id").Data())[noteHeaderBytes:])
	return h
}

// run is one short process: a binary that may be new, JIT code that is, and stacks that have never been seen.
func (h *churn) run(lasting time.Duration) {
	const firstPID, jitStart = 5_000_000, 0x7f00_0000_0000
	e, pid := &h.c.engine, int32(firstPID+h.processes%1_000_000)
	h.processes++
	build := h.processes/2000 + h.random.Uint64N(8)
	var path strings.Builder // the same file by another spelling
	for ; build > 0; build /= 2 {
		path.WriteString([]string{"/.", "//."}[build%2])
	}
	e.table.Comm(perf.Comm{PID: pid, TID: pid, Name: fmt.Sprint("job", h.random.IntN(50)), Exec: true}, h.now)
	e.table.Map(perf.Mmap{
		PID: pid, Start: h.code.Start, Length: h.code.End - h.code.Start, Offset: h.code.Offset,
		Path: path.String() + h.code.Path, BuildID: h.code.BuildID,
	}, h.now)
	hasJIT := h.random.IntN(20) == 0
	if hasJIT {
		e.table.Map(perf.Mmap{PID: pid, Start: jitStart, Length: 1 << 30, Path: "//anon"}, h.now)
	}
	for range 3 {
		chain := make([]uint64, 4+h.random.IntN(12))
		for i := range chain {
			chain[i] = h.code.Start + 4096 + h.random.Uint64N(3000)*400
		}
		if h.random.IntN(10) < 3 {
			chain[0] = h.hot
			h.hotSamples++
		} else if hasJIT {
			chain[0] = jitStart + h.random.Uint64N(1<<30)
		}
		h.samples++
		e.take(h.source, &perf.Sample{Time: h.now, IP: chain[0], PID: pid, TID: pid, Period: 1, UserChain: chain})
	}
	h.now += perf.Time(lasting)
	e.table.Exit(perf.Task{PID: pid, TID: pid}, h.now)
}

// tidy is the loop's work, once all that is waiting has been named.
func (h *churn) tidy() {
	e := &h.c.engine
	for e.resolver.Deliver(); e.resolver.Waiting(resolve.Time(h.now)); e.resolver.Deliver() {
		time.Sleep(100 * time.Microsecond)
	}
	e.table.Collect()
	e.applied = h.now
	e.reach(h.now)
	h.c.keepWithinMemory()
}

// check fails unless the tables add up, the hot method has kept its share, and the folding is on record.
func (h *churn) check(t testing.TB) {
	v := view.Of(h.source.counter.samples.Snapshot(store.Moment{End: store.Time(h.now)}))
	summary := v.Summary()
	var inMethods, inProcesses, hot uint64
	for _, row := range v.Methods() {
		if inMethods += row.Samples; row.Method == churnHotMethod {
			hot += row.Samples
		}
	}
	for _, row := range v.Processes() {
		inProcesses += row.Samples
	}
	if summary.Samples != h.samples || inMethods != h.samples || inProcesses != h.samples {
		t.Errorf("of %d samples, the view has %d, methods %d and processes %d", h.samples, summary.Samples, inMethods, inProcesses)
	}
	share, want := 100*float64(hot)/float64(h.samples), 100*float64(h.hotSamples)/float64(h.samples)
	if share < want-1 || share > want+1 || summary.Folded == 0 || summary.Other == 0 {
		t.Errorf("the hot method has %.2f%%, want %.2f%%; %d samples are folded, %d of them into [other]", share, want, summary.Folded, summary.Other)
	}
	t.Logf("the hot method has %.2f%% of %d samples, and had %.2f%%", share, h.samples, want)
}

func TestTotalsSurviveChurn(t *testing.T) {
	h := newChurn(Config{Settings: []string{"memory=32M"}})
	defer h.c.engine.resolver.Close()
	for range 30 {
		for range 200 {
			h.run(time.Second)
		}
		h.tidy()
	}
	h.check(t)
}

// BenchmarkMonth replays a month with a new process each second. Run it with -benchtime=1x.
func BenchmarkMonth(b *testing.B) {
	for b.Loop() {
		h := newChurn(Config{Settings: []string{"memory=64M"}, OwnsProcess: true})
		for day := 1; day <= 30; day++ {
			peak := 0
			for range 24 * 6 {
				for range 600 {
					h.run(time.Second)
				}
				h.tidy()
				pages := must(strconv.Atoi(strings.Fields(string(must(os.ReadFile("/proc/self/statm"))))[1]))
				peak = max(peak, pages*os.Getpagesize()>>20)
			}
			if day == 1 || day%5 == 0 {
				b.Logf("day %d: %d processes; at most %d MB resident; %d descriptors, %d goroutines, %d threads", day, h.processes,
					peak, len(must(os.ReadDir("/proc/self/fd"))), runtime.NumGoroutine(), len(procs.Threads(int32(os.Getpid()))))
			}
		}
		h.check(b)
		h.c.engine.resolver.Close()
	}
}
