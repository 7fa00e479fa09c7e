package memory

import (
	"fmt"
	"os"
	"time"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/jit"
)

// measureOwnHeap tells the sink how much memory a process with a runtime has. Its mmaps would not do: .NET and V8 grow
// their heaps with mprotect, and a JVM may have mapped all of its own long before it uses it.
func (p *process) measureOwnHeap() {
	if !p.target.running.Load() || time.Since(p.measuredAt) < longPause/2 {
		return
	}
	p.measuredAt = time.Now()
	if p.countsObjects() {
		return
	}
	t := p.target
	var (
		known   *procs.Process
		runtime *jit.Process
	)
	t.host.Do(func() {
		if known = t.sink.Pipeline.Processes.Find(p.pid); known != nil {
			runtime = known.Code.JIT()
		}
	})
	if runtime == nil {
		return
	}
	var size, resident, shared int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.pid))
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err != nil || size == 0 { // it has exited
		return
	}
	name := runtime.Report().Runtime
	t.host.Do(func() {
		if t.running.Load() {
			t.sink.Resident(known, name, (resident-shared)*int64(os.Getpagesize()))
		}
	})
}
