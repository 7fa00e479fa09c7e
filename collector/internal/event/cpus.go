package event

import (
	"strconv"
	"strings"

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
