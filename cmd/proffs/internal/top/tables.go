package top

// table is the name of a file that top can show.
type table string

const (
	services   table = "services"
	containers table = "containers"
	programs   table = "programs"
	processes  table = "processes"
	threads    table = "threads"
	images     table = "images"
	methods    table = "methods"
	stacks     table = "stacks"
	callers    table = "callers"
	callees    table = "callees"
	lines      table = "lines"
	source     table = "source"
	asm        table = "asm"
	functions  table = "functions"
	activity   table = "activity"
	spikes     table = "spikes"
	cgroups    table = "cgroups"
	cpus       table = "cpus"
	tiers      table = "tiers"

	// counters is a directory, which top shows as a table to choose from.
	counters table = "counters"
)

// allTables is in the order of the tabs: from the machine down to the instruction, and then the rest.
var allTables = []table{
	services, containers, programs, processes, threads, images, methods, callers, callees, stacks, lines, source, asm,
	activity, spikes, functions, tiers, cpus, cgroups,
}

func (t table) isListing() bool { return t == source || t == asm }

func (t table) needsFocus() bool { return t == callers || t == callees || t.isListing() }

func (t table) isOverTime() bool { return t == activity || t == spikes }

// isSortable reports whether the order of the rows means nothing but their rank.
func (t table) isSortable() bool { return t != stacks && !t.isListing() }
