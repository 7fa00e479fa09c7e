package bpf

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit"
)

func TestPreemptGoesToTheTasksCPUAndLeavesNoMark(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		t.Fatal(err)
	}
	for cpu := range 8 {
		// The scheduler is free to move the thread again at once.
		for tries := 0; before.IsSet(cpu); tries++ {
			task{cpu: cpu}.preempt()
			if self := readTask(jit.PID(unix.Gettid())); self.running && self.cpu == cpu {
				break
			} else if tries == 100 {
				t.Fatalf("after a visit to CPU %d, the thread is %+v", cpu, self)
			}
		}
	}
	if err := unix.SchedGetaffinity(0, &after); err != nil || after != before {
		t.Errorf("the thread may now run on %d CPUs of %d: %v", after.Count(), before.Count(), err)
	}
}
