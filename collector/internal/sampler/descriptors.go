package sampler

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// spareDescriptors are kept from counters, for reading /proc and binaries, saving and unmounting.
const spareDescriptors = 48

// CheckDescriptors refuses if few are left. Call it before reading /proc or /sys too: without a descriptor, a process
// or an event would seem not to exist.
func CheckDescriptors() error {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail for this resource
	open, err := os.ReadDir("/proc/self/fd")
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || uint64(len(open))+spareDescriptors > limit.Cur {
		return OutOfDescriptors()
	}
	return nil
}

// OutOfDescriptors is the refusal for EMFILE and ENFILE.
func OutOfDescriptors() error {
	return refusal.New(refusal.NoResources,
		"out of descriptors: pid= takes two for each thread and CPU; use cgroup=, delete a counter, or raise ulimit -n")
}
