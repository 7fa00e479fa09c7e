package rings

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/testdata/spinner"
)

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for ourselves
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkManyCPUs gives the engine the rings of a large machine whose CPUs are all busy. Each ring is real: the
// one busy CPU is sampled at 99 Hz by as many events, each with its own.
func BenchmarkManyCPUs(b *testing.B) {
	program := filepath.Join(b.TempDir(), "steady")
	must(exec.Command("gcc", "-O2", "-o", program, "../../../../testdata/workloads/native/steady.c").Output())
	for _, cpus := range []int{4, 64, 256} {
		b.Run(strconv.Itoa(cpus), func(b *testing.B) {
			workload := exec.Command("taskset", "-c", "0", program, "1000000000")
			must(0, workload.Start())
			defer func() { _, _ = workload.Process.Kill(), workload.Wait() }()
			e, driver := newDriver(b)
			def := spinner.Define(fmt.Sprint("pid=", workload.Process.Pid))
			onFirstCPU := def.Event.Encodings[0]
			onFirstCPU.CPUs = []int{0}
			def.Event.Encodings = slices.Repeat([]event.Encoding{onFirstCPU}, cpus)
			def.Options.RingBytes = int64(driver.sampling(def, cpus, nil).RingBytes)
			k := start(b, e, driver, def)
			loop := engine.NewLoop(e.Engine, false)
			go loop.Run()
			defer loop.Stop()

			time.Sleep(time.Second)
			must(0, e.Reset([]*engine.Counter{k}))
			cpu, began := ownCPU(), time.Now()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			spent, wall := ownCPU()-cpu, time.Since(began)
			e.Samples(engine.ReadTimeout)
			snapshot := must(e.Snapshots())[0]
			samples := float64(snapshot.Samples.History.Samples())
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(samples/wall.Seconds(), "samples/s")
			b.ReportMetric(float64(spent.Microseconds())/samples, "µs/sample")
			b.ReportMetric(100*spent.Seconds()/wall.Seconds(), "%core")
			b.ReportMetric(float64(snapshot.Stats.Lost), "lost")
			b.ReportMetric(float64(snapshot.Stats.Throttled), "throttled")
		})
	}
}
