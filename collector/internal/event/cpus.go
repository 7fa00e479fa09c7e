package event

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"github.com/proffs/proffs/collector/refusal"
)

// maxCPUs is the largest NR_CPUS that Linux can be built with.
const maxCPUs = 8192

// OnlineCPUs returns the numbers of the CPUs that are online. There may be gaps.
func (m *Machine) OnlineCPUs() ([]int, error) {
	text, err := m.sysfs.read("devices/system/cpu/online")
	if err != nil {
		return nil, refusal.New(refusal.Failed, "cannot list the online CPUs: %w; mount sysfs on /sys", err)
	}
	return ParseCPUList(text)
}

// Onlinings returns a number for each of the CPUs, which changes whenever that one has been offline, however briefly. It
// is the inode of a directory that the kernel then removes and makes again, or 0 if there is none.
func (m *Machine) Onlinings(cpus []int) map[int]uint64 {
	onlinings := make(map[int]uint64, len(cpus))
	for _, cpu := range cpus {
		onlinings[cpu] = 0
		if info, err := fs.Stat(m.sysfs.root, fmt.Sprintf("devices/system/cpu/cpu%d/topology", cpu)); err == nil {
			onlinings[cpu] = info.Sys().(*syscall.Stat_t).Ino
		}
	}
	return onlinings
}

// ParseCPUList reads a list such as "0,2-3". The result is sorted and has no repeats.
func ParseCPUList(list string) ([]int, error) {
	var chosen [maxCPUs]bool
	for item := range strings.SplitSeq(list, ",") {
		first, last, ok := parseRange(item)
		if !ok {
			return nil, refusal.New(refusal.Invalid, "%q is not a list of CPUs; write it like 0,2-3", list)
		}
		if last >= maxCPUs {
			return nil, refusal.New(refusal.OutOfRange, "there is no CPU %d; /sys/devices/system/cpu/online lists them", last)
		}
		for cpu := first; cpu <= last; cpu++ {
			chosen[cpu] = true
		}
	}
	var cpus []int
	for cpu, in := range chosen {
		if in {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// parseRange reads "N" or "FIRST-LAST", as sysfs writes both CPUs and bits.
func parseRange(text string) (first, last uint64, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 64)
	last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 64)
	return first, last, errFirst == nil && errLast == nil && first <= last
}
