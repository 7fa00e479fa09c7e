package procfile

import (
	"fmt"
	"os"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
)

// ClockLead is how far the process's CLOCK_MONOTONIC is ahead of ours, which differ between time namespaces. It is 0 if
// that cannot be told.
func (p *Process) ClockLead() code.Time {
	theirs, ok := monotonicOffset(p.livingPath(""))
	if !ok {
		return 0
	}
	ours, _ := monotonicOffset("/proc/self/")
	return theirs - ours
}

// monotonicOffset reads the offset from the machine's clock of the process that has a directory in /proc.
func monotonicOffset(dir string) (code.Time, bool) {
	// The file shows the namespace that the process's children would get, which is not its own after unshare(2).
	own, _ := os.Readlink(dir + "ns/time")
	if forChildren, _ := os.Readlink(dir + "ns/time_for_children"); forChildren != own {
		return 0, false
	}
	offsets, _ := os.ReadFile(dir + "timens_offsets") // a kernel without time namespaces has none
	var seconds, nanoseconds code.Time
	_, err := fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds)
	return seconds*code.Time(time.Second) + nanoseconds, err == nil
}
