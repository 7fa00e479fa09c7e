package rings

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/collector/testdata/spinner"
	"github.com/proffs/proffs/collector/view"
)

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for ourselves
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// largeMachine is a driver and its one sampler, with the rings of a machine of many CPUs. Each ring is real, of the size that
// it would have there, and has an event and a BPF program of its own. But all of them sample the first CPU.
type largeMachine struct {
	*Driver
	*Sampler // the first, which also tracks the processes
	cpus     int
	all      []*Sampler
}

func (m *largeMachine) Open(def sampler.Definition, sink *ingest.Sink) (sampler.Sampler, error) {
	probe := must(m.newCapture(def))
	def.Options.RingBytes = int64(m.Driver.sampling(def, m.cpus, probe.program).RingBytes)
	probe.close()
	for range m.cpus {
		s := must(m.Driver.Open(def, sink)).(*Sampler)
		if m.all = append(m.all, s); m.Sampler == nil {
			m.Sampler = s
			continue
		}
		s.tracker.Close()
		m.streams = append(m.streams, s.streams[0])
	}
	return m, nil
}

func (m *largeMachine) each(do func(*Sampler)) {
	for _, s := range m.all {
		do(s)
	}
}

func (m *largeMachine) Start() { m.each((*Sampler).Start) }
func (m *largeMachine) Stop()  { m.each((*Sampler).Stop) }
func (m *largeMachine) Close() { m.each((*Sampler).Close) }

func (m *largeMachine) Tick(now time.Time, idle bool) time.Duration {
	sleep := sampler.Forever
	m.each(func(s *Sampler) { sleep = min(sleep, s.Tick(now, idle)) })
	return sleep
}

func (m *largeMachine) Stats() (total sampler.Stats, _ error) {
	m.each(func(s *Sampler) { total = total.Plus(must(s.Stats())) })
	return total, nil
}

func (m *largeMachine) Info() sampler.Info {
	info := m.Sampler.Info()
	info.Bytes = m.cpus * (m.events.Bytes() + trackerRingBytes(m.cpus, m.Features))
	return info
}

// BenchmarkManyCPUs gives the engine the rings of a large machine at the default rate and memory. Its CPUs all run g++, whose
// stacks take from 1 to 100 KB.
func BenchmarkManyCPUs(b *testing.B) {
	const compile = "read go; while :; do g++ -O2 -c -o /dev/null ../../../../testdata/workloads/native/compile.cc; done"
	for _, capture := range []string{"bpf=on", "bpf=off"} {
		for _, cpus := range []int{4, 64, 256} {
			b.Run(fmt.Sprint(capture, "/", cpus), func(b *testing.B) {
				workload := exec.Command("taskset", "-c", "0", "sh", "-c", compile)
				workload.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				resume := must(workload.StdinPipe())
				must(0, workload.Start())
				defer func() { _, _ = syscall.Kill(-workload.Process.Pid, syscall.SIGKILL), workload.Wait() }()
				e, driver := newDriver(b)
				loop := engine.NewLoop(e.Engine, false)
				must(0, loop.Start())
				defer loop.Stop()
				start(b, e, &largeMachine{Driver: driver, cpus: cpus}, spinner.Define(fmt.Sprint("pid=", workload.Process.Pid), "cpu=0", capture))

				resume.Close()
				cpu, began := ownCPU(), time.Now()
				for b.Loop() {
					time.Sleep(time.Second)
				}
				spent, wall := ownCPU()-cpu, time.Since(began)
				e.Samples(engine.ReadTimeout)
				snapshot := must(e.Snapshots())[0]
				summary := view.Of(snapshot.Samples).Summary()
				samples := float64(summary.Samples)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(samples/wall.Seconds(), "samples/s")
				b.ReportMetric(float64(spent.Microseconds())/samples, "µs/sample")
				b.ReportMetric(100*spent.Seconds()/wall.Seconds(), "%core")
				b.ReportMetric(100*float64(summary.Truncated)/samples, "%truncated")
				b.ReportMetric(float64(snapshot.Stats.Lost), "lost")
				b.ReportMetric(float64(snapshot.Stats.Crowded), "cut")
			})
		}
	}
}
