package hotspot

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

// unread returns samples that have not been walked.
func (s *subject) unread(count int) (samples []code.Cursor) {
	for len(samples) < count {
		time.Sleep(batch)
		samples = append(samples, s.drain()...)
	}
	return samples
}

func TestJVMKilledInTheMiddleOfABatch(t *testing.T) {
	s := launch(t, need.JDK(t, "21", "java"), "Shapes")
	s.source.Refresh(s.maps, false)
	s.listen(1999)
	samples := s.unread(400)
	s.source.Refresh(s.maps, false)
	// A stub has only its blob's name if the JVM dies while their list is being read, so that is read first.
	var traces []trace
	for i := 0; i < len(samples) && (len(traces) == 0 || !slices.Contains(traces[len(traces)-1].methods(), "call_stub")); i++ {
		traces = append(traces, s.walk(samples[i:i+1])...)
	}
	// It dies during these walks, which have nearly all still to read, and is gone by the second round.
	_ = s.cmd.Process.Kill()
	traces = append(traces, s.walk(samples)...)
	s.kill()
	now := slices.Clone(samples)
	for i := range now {
		now[i].Time = code.Now()
	}
	checkShapes(t, append(traces, s.walk(samples)...), "Shapes.main")
	if _, again := s.source.Refresh(s.maps, false); again != 0 {
		t.Errorf("it wants another call in %v", again)
	}
	for _, tr := range s.walk(now) {
		if strings.Contains(tr.String(), "Shapes") {
			t.Fatalf("after its death it ran %s", tr)
		}
	}
	if problems := s.source.Status().Problems; !strings.Contains(strings.Join(problems, "\n"), "exited") {
		t.Errorf("problems %q", problems)
	}
}

// Whatever has overwritten the records of its code and methods, a walk ends, does not panic, and keeps to the budget.
func TestCorruptJVM(t *testing.T) {
	for _, version := range []string{"8", "25"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := launch(t, need.JDK(t, version, "java"), "Shapes")
			s.collect(300, batch)
			samples := s.unread(100)[:100]
			_ = s.cmd.Process.Signal(syscall.SIGSTOP)
			await(t, s.isStopped)
			s.source.Refresh(s.maps, false)
			s.walk(samples)
			var records []uint64
			j := s.source.(*source).jvm
			for _, b := range j.blobs.index {
				records = append(records, b.Start, b.End-256)
			}
			for address, m := range j.methods.byAddress {
				records = append(records, address, m.Bytecodes.Start-64)
			}
			memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", s.cmd.Process.Pid), os.O_WRONLY, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer memory.Close()
			random := rand.New(rand.NewPCG(1, 2))
			for range 10 {
				for range len(records) {
					_, _ = memory.WriteAt([]byte{byte(random.Uint32())}, int64(records[random.IntN(len(records))]+random.Uint64N(256)))
				}
				j.evict(0)
				j.blobs.index = nil
				for _, tr := range s.walk(samples) {
					if len(tr.names) >= 1000 || j.cacheBytes() > 2*cacheBudget {
						t.Fatalf("%d frames, and %d bytes cached", len(tr.names), j.cacheBytes())
					}
				}
			}
		})
	}
}

// isStopped reports whether every thread is, so that none can run into what the test does to its memory.
func (s *subject) isStopped() bool {
	dir := fmt.Sprintf("/proc/%d/task/", s.cmd.Process.Pid)
	threads, _ := os.ReadDir(dir)
	return !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		status, _ := os.ReadFile(dir + thread.Name() + "/status")
		return !strings.Contains(string(status), "State:\tT")
	})
}
