package hotspot

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

// BenchmarkJavac follows javac at 99 Hz, one batch an iteration, once the caches are warm: use -benchtime=3000x.
// It reports the CPU time of Refresh and Step for each sample taken in generated code.
func BenchmarkJavac(b *testing.B) {
	for _, version := range need.JDKs() {
		b.Run(version, func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			cpuTime := func() int64 {
				var t unix.Timespec
				_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t)
				return t.Nano()
			}
			s := launch(b, need.JDK(b, version, "java"), "Javac", "0", workloads, b.TempDir())
			s.collect(10000, batch) // as many as 100 seconds at 99 Hz give
			s.deafen()
			s.listen(99)
			var spent, samples int64
			for b.Loop() {
				time.Sleep(batch)
				if taken := s.drain(); len(taken) > 0 {
					before := cpuTime()
					s.source.Refresh(s.maps, false)
					samples += int64(len(s.walk(taken)))
					spent += cpuTime() - before
				}
			}
			b.ReportMetric(float64(spent)/1e3/float64(max(samples, 1)), "µs/sample")
			b.ReportMetric(float64(s.source.Bytes())/1e6, "MB")
		})
	}
}
