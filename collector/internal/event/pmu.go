package event

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
)

const pmuDir = "bus/event_source/devices"

// sysfs finds the PMUs under /sys, and encodes the events that they count.
type sysfs struct{ root fs.FS }

func (s sysfs) read(path string) (string, error) {
	text, err := fs.ReadFile(s.root, path)
	return strings.TrimSpace(string(text)), err
}

// pmu is a source of events, as a directory of pmuDir describes it.
type pmu struct {
	name string
	typ  uint32
	cpus []int // nil: all
	core bool  // the CPU's own counters, which generic hardware events go to
}

// otherSpelling holds the PMUs that cannot be written as PMU/TERMS/, with what to write instead. The uprobe and kprobe
// PMUs would read config1 as a pointer into the daemon.
var otherSpelling = map[string]string{
	"software":   "name the event, such as cpu-clock or page-faults",
	"tracepoint": "write SUBSYSTEM:NAME, such as sched:sched_switch",
	"uprobe":     "write uprobe:PATH:SYMBOL",
	"kprobe":     "write kprobe:SYMBOL",
	"breakpoint": "to count calls, write uprobe:PATH:SYMBOL or kprobe:SYMBOL",
}

// pmus returns the PMUs that have an online CPU, by name.
func (s sysfs) pmus() ([]pmu, error) {
	entries, err := fs.ReadDir(s.root, pmuDir)
	if err != nil {
		return nil, refusal.New(refusal.Unsupported, "cannot list this machine's counters in /sys: %w; use cpu-clock, which needs none", err)
	}
	var found []pmu
	for _, entry := range entries {
		if p, usable := s.readPMU(entry.Name()); usable {
			found = append(found, p)
		}
	}
	return found, nil
}

func (s sysfs) readPMU(name string) (p pmu, usable bool) {
	text, err := s.read(path.Join(pmuDir, name, "type"))
	if err != nil {
		return pmu{}, false
	}
	typ, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return pmu{}, false
	}
	p = pmu{name: name, typ: uint32(typ), core: name == "cpu"}
	// A core PMU of a hybrid or Arm CPU has "cpus". A PMU shared by many CPUs has "cpumask", the ones that read it.
	for _, file := range []string{"cpus", "cpumask"} {
		if list, err := s.read(path.Join(pmuDir, name, file)); err == nil {
			p.core = p.core || file == "cpus"
			p.cpus, err = ParseCPUList(list)
			return p, err == nil
		}
	}
	return p, true
}

// corePMUs returns at least one PMU, or a refusal of the event.
func (s sysfs) corePMUs(event string) ([]pmu, error) {
	all, err := s.pmus()
	if err != nil {
		return nil, err
	}
	cores := slices.DeleteFunc(all, func(p pmu) bool { return !p.core })
	if len(cores) == 0 {
		return nil, refusal.New(refusal.Unsupported,
			"%q needs hardware counters, and this machine has none, as is common in virtual machines; use cpu-clock", event)
	}
	slices.SortFunc(cores, func(a, b pmu) int { return cmp.Compare(a.typ, b.typ) })
	return cores, nil
}

// findPMUs returns the PMUs that a name stands for, and its spelling. "cpu" is every core PMU, whatever their names.
func (s sysfs) findPMUs(name, spec string) ([]pmu, string, error) {
	if advice, ok := otherSpelling[strings.ToLower(name)]; ok {
		return nil, "", refusal.New(refusal.Unsupported, "proffs takes no terms for the PMU %s; %s", name, advice)
	}
	if strings.EqualFold(name, "cpu") {
		cores, err := s.corePMUs(spec)
		return cores, "cpu", err
	}
	all, err := s.pmus()
	if err != nil {
		return nil, "", err
	}
	var names []string
	for _, p := range all {
		if strings.EqualFold(p.name, name) {
			return []pmu{p}, p.name, nil
		}
		if otherSpelling[p.name] == "" {
			names = append(names, p.name)
		}
	}
	return nil, "", refusal.New(refusal.NotFound, "this machine has no PMU %q%s", name,
		suggest(name, names, "/sys/"+pmuDir+" lists them, and cpu-clock needs none"))
}

// pmuFiles lists a PMU's "format" or "events" directory, which it need not have.
func (s sysfs) pmuFiles(p pmu, dir string) []string {
	entries, _ := fs.ReadDir(s.root, path.Join(pmuDir, p.name, dir))
	var names []string
	for _, entry := range entries {
		if !slices.Contains([]string{".scale", ".unit", ".per-pkg", ".snapshot"}, path.Ext(entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// pmuAliases returns every PMU/ALIAS/ that sysfs declares.
func (s sysfs) pmuAliases() []string {
	all, _ := s.pmus() // without sysfs there are none
	var names []string
	for _, p := range all {
		for _, alias := range s.pmuFiles(p, "events") {
			names = append(names, p.name+"/"+alias+"/")
		}
	}
	return names
}
