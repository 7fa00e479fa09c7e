package rings

import (
	"runtime"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/testdata/spinner"
)

type missCounter struct {
	Handler
	misses int
}

func (m *missCounter) Missed(int32) { m.misses++ }

// testdata/guest/hotplug.sh takes real CPUs offline.
func TestTheEventsOfTasksAreLeftAloneOnACPUThatHasReturned(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, launcher := range []int32{0, int32(unix.Gettid())} {
		def := spinner.Define(spinner.Start(t)...)
		def.Launcher = launcher
		e, driver := newDriver(t)
		s := start(t, e, driver, def).State().Sampler.(*Sampler)
		handler := &missCounter{Handler: s.handler}
		e.Do(func() { s.handler = handler })

		online := must(event.Host().OnlineCPUs())
		s.onlinings[online[0]]++
		if launcher != 0 {
			online = append(online, slices.Max(online)+1) // it cannot follow its command to a new one
		}
		for _, want := range [][]int{online[:1], nil} {
			if fresh, err := s.AddCPUs(online); err != nil || !slices.Equal(fresh, want) {
				t.Errorf("launcher %d: got %v, %v, want %v", launcher, fresh, err, want)
			}
		}
		if len(s.onlinings) != len(s.cpus) || handler.misses != 0 {
			t.Errorf("launcher %d: it follows the CPUs %v, and told of %d misses", launcher, s.onlinings, handler.misses)
		}
		if count := must(s.events.Read()).Count; launcher != 0 && count != 0 {
			t.Errorf("it has counted %d before the command's exec", count)
		}
	}
}
