package perf

import (
	"fmt"
	"os"
	"time"

	"github.com/proffs/proffs/jit"
)

// Time is CLOCK_MONOTONIC in nanoseconds, as this process reads it.
type Time = jit.Time

// Now reads the clock that stamps records.
func Now() Time { return jit.Now() }

// FromKernelClock converts a record's time, which is the machine's whatever time namespace we are in.
func FromKernelClock(raw uint64) Time { return Time(raw) + namespaceOffset }

// namespaceOffset is how far our clock is ahead of the machine's. It is fixed for the life of a process.
var namespaceOffset = func() Time {
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	var seconds, nanoseconds Time
	if _, err := fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds); err != nil {
		return 0 // a kernel without time namespaces has no such file
	}
	return seconds*Time(time.Second) + nanoseconds
}()
