package perf

import (
	"errors"

	"golang.org/x/sys/unix"
)

// KeepUprobe keeps the breakpoint of an inherited uprobe event in every process of the target.
//
// The kernel leaves it in a process only while some event is aimed at that process. But on a switch between relatives
// it swaps their events, aims included, so that a child's exit can take the breakpoint out of its parent. From Linux
// 6.12 an inherited event that samples its own count forbids the swap. Before, only an event for the whole machine
// helps, at the price of a trap in every process that runs the function. Either stays disabled.
func (e *Events) KeepUprobe(probe Source, target Target) error {
	if target.Threads == nil {
		return nil
	}
	e.idle = &Events{}
	noSwap := baseAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
	noSwap.Bits |= unix.PerfBitExcludeKernel
	noSwap.Sample_type |= unix.PERF_SAMPLE_READ
	err := e.idle.openOn(probe.CPUs[0], noSwap, "", target, nil)
	if errors.Is(err, unix.EINVAL) {
		err = e.idle.openOn(probe.CPUs[0], baseAttr(probe.Type, probe.Config), "", Target{}, nil)
	}
	return err
}
