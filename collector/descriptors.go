package collector

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/refusal"
)

// spareDescriptors are kept from counters, for reading /proc and binaries, saving and unmounting.
const spareDescriptors = 48

// checkDescriptors refuses if few are left. A command begins with it, since what the command then reads of /proc and
// /sys would take a shortage for a process or an event that is not there.
func checkDescriptors() error {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // cannot fail for this resource
	open, err := os.ReadDir("/proc/self/fd")
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || uint64(len(open))+spareDescriptors > limit.Cur {
		return outOfDescriptors()
	}
	return nil
}

func outOfDescriptors() error {
	return refusal.New(refusal.NoResources,
		"out of descriptors: pid= takes two for each thread and CPU; use cgroup=, delete a counter, or raise ulimit -n")
}
