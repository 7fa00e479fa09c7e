package event

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// generic is an event that has the same name and number on every machine.
type generic struct {
	name    string
	aliases []string
	kind    Kind
	unit    string
	typ     uint32
	config  uint64
}

// swCgroupSwitches is PERF_COUNT_SW_CGROUP_SWITCHES, which x/sys/unix lacks.
const swCgroupSwitches = 11

var generics = slices.Concat([]generic{
	{"cpu-clock", nil, Clock, unitNanoseconds, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK},
	{"task-clock", nil, Clock, unitNanoseconds, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_TASK_CLOCK},
	{"wait", nil, Wait, unitNanoseconds, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CONTEXT_SWITCHES},
	{"alloc", nil, Alloc, unitBytes, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_BPF_OUTPUT},
	{"heap", nil, Heap, unitBytes, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_BPF_OUTPUT},
	software(unix.PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults"),
	software(unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults"),
	software(unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults"),
	software(unix.PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs"),
	software(unix.PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations"),
	software(unix.PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults"),
	software(unix.PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults"),
	software(swCgroupSwitches, "cgroup-switches"),
	hardware(unix.PERF_COUNT_HW_CPU_CYCLES, unitCycles, "cycles", "cpu-cycles"),
	hardware(unix.PERF_COUNT_HW_INSTRUCTIONS, "instructions", "instructions"),
	hardware(unix.PERF_COUNT_HW_CACHE_REFERENCES, unitEvents, "cache-references"),
	hardware(unix.PERF_COUNT_HW_CACHE_MISSES, unitEvents, "cache-misses"),
	hardware(unix.PERF_COUNT_HW_BRANCH_INSTRUCTIONS, unitEvents, "branches", "branch-instructions"),
	hardware(unix.PERF_COUNT_HW_BRANCH_MISSES, unitEvents, "branch-misses"),
	hardware(unix.PERF_COUNT_HW_BUS_CYCLES, unitCycles, "bus-cycles"),
	hardware(unix.PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, unitCycles, "stalled-cycles-frontend", "idle-cycles-frontend"),
	hardware(unix.PERF_COUNT_HW_STALLED_CYCLES_BACKEND, unitCycles, "stalled-cycles-backend", "idle-cycles-backend"),
	hardware(unix.PERF_COUNT_HW_REF_CPU_CYCLES, unitCycles, "ref-cycles"),
}, cacheEvents())

func software(config uint64, name string, aliases ...string) generic {
	return generic{name, aliases, Software, unitEvents, unix.PERF_TYPE_SOFTWARE, config}
}

func hardware(config uint64, unit, name string, aliases ...string) generic {
	return generic{name, aliases, Hardware, unit, unix.PERF_TYPE_HARDWARE, config}
}

// cacheEvents returns CACHE-OPERATIONs and CACHE-OPERATION-misses for each operation that a cache has.
func cacheEvents() []generic {
	const (
		read     = unix.PERF_COUNT_HW_CACHE_OP_READ
		write    = unix.PERF_COUNT_HW_CACHE_OP_WRITE
		prefetch = unix.PERF_COUNT_HW_CACHE_OP_PREFETCH
	)
	all := []uint64{read, write, prefetch}
	caches := []struct {
		id         uint64
		names      []string
		operations []uint64
	}{
		{unix.PERF_COUNT_HW_CACHE_L1D, []string{"L1-dcache", "l1-d", "l1d", "L1-data"}, all},
		{unix.PERF_COUNT_HW_CACHE_L1I, []string{"L1-icache", "l1-i", "l1i", "L1-instruction"}, []uint64{read, prefetch}},
		{unix.PERF_COUNT_HW_CACHE_LL, []string{"LLC", "L2"}, all},
		{unix.PERF_COUNT_HW_CACHE_DTLB, []string{"dTLB", "d-tlb", "Data-TLB"}, all},
		{unix.PERF_COUNT_HW_CACHE_ITLB, []string{"iTLB", "i-tlb", "Instruction-TLB"}, []uint64{read}},
		{unix.PERF_COUNT_HW_CACHE_BPU, []string{"branch", "bpu", "btb", "bpc"}, []uint64{read}},
		{unix.PERF_COUNT_HW_CACHE_NODE, []string{"node"}, all},
	}
	operations := [][]string{ // singular, plural, then other spellings
		read:     {"-load", "-loads", "-read", ""},
		write:    {"-store", "-stores", "-write"},
		prefetch: {"-prefetch", "-prefetches", "-speculative-read", "-speculative-load"},
	}
	var events []generic
	for _, cache := range caches {
		for _, op := range cache.operations {
			add := func(result uint64, name string, endings ...string) {
				aliases := spellings(spellings(cache.names, operations[op]), endings)
				// A bare "node" or "branch" is more likely a typo than a name for that cache's loads.
				aliases = slices.DeleteFunc(aliases, func(alias string) bool { return slices.Contains(cache.names, alias) })
				config := cache.id | op<<8 | result<<16
				events = append(events, generic{cache.names[0] + name, aliases, Hardware, unitEvents, unix.PERF_TYPE_HW_CACHE, config})
			}
			add(unix.PERF_COUNT_HW_CACHE_RESULT_ACCESS, operations[op][1], "", "-refs", "-reference", "-ops", "-access")
			add(unix.PERF_COUNT_HW_CACHE_RESULT_MISS, operations[op][0]+"-misses", "-misses", "-miss")
		}
	}
	return events
}

func spellings(beginnings, endings []string) []string {
	var joined []string
	for _, beginning := range beginnings {
		for _, ending := range endings {
			joined = append(joined, beginning+ending)
		}
	}
	return joined
}

// findGeneric takes the first match, so that "branch-misses" is the hardware event and not the branch cache's.
func findGeneric(name string) (generic, bool) {
	for _, g := range generics {
		if _, isAlias := findFold(g.aliases, name); isAlias || strings.EqualFold(g.name, name) {
			return g, true
		}
	}
	return generic{}, false
}

// findFold returns the choice that equals name, or failing that one that differs only in letter case.
func findFold(choices []string, name string) (string, bool) {
	i := slices.Index(choices, name)
	if i < 0 {
		i = slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, name) })
	}
	if i < 0 {
		return "", false
	}
	return choices[i], true
}

// oprofileNames maps OProfile's common events to ours.
var oprofileNames = map[string]string{
	"CPU_CLK_UNHALTED":                         "cycles",
	"CPU_CYCLES":                               "cycles",
	"GLOBAL_POWER_EVENTS":                      "cycles",
	"UNHALTED_REFERENCE_CYCLES":                "ref-cycles",
	"INST_RETIRED":                             "instructions",
	"RETIRED_INSTRUCTIONS":                     "instructions",
	"LLC_MISSES":                               "cache-misses",
	"LLC_REFS":                                 "cache-references",
	"BR_INST_RETIRED":                          "branches",
	"RETIRED_BRANCH_INSTRUCTIONS":              "branches",
	"BR_MISS_PRED_RETIRED":                     "branch-misses",
	"BR_MISP_RETIRED":                          "branch-misses",
	"RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS": "branch-misses",
	"DATA_CACHE_ACCESSES":                      "L1-dcache-loads",
	"DATA_CACHE_MISSES":                        "L1-dcache-load-misses",
	"TIMER":                                    "cpu-clock",
	"RTC_INTERRUPTS":                           "cpu-clock",
}
