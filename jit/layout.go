package jit

import "github.com/proffs/proffs/jit/internal/hotspot"

// HotSpotLayout is where a JVM keeps what a probe on its allocations reads.
//
// Deprecated: plumbing between proffs's own packages.
type HotSpotLayout = hotspot.AllocationLayout

// ReadHotSpotLayout reads it from a process that has libjvm.so's code at an address. It fails while that library is
// being loaded.
//
// Deprecated: plumbing between proffs's own packages.
func ReadHotSpotLayout(pid PID, text uint64) (HotSpotLayout, error) {
	return hotspot.ReadAllocationLayout(int(pid), text)
}
