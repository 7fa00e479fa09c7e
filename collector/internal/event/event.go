// Package event turns the name of something to count, spelled as perf spells it, into what perf_event_open needs.
//
// [Machine.Parse] only reads: fixed tables for software, hardware and cache events, sysfs for a PMU's own events, and
// tracefs for tracepoints. A uprobe or kprobe has no encoding until [Machine.Install] creates it in tracefs, and is a
// tracepoint from then on. The kernel's uprobe PMU would be simpler, but an inherited event of that PMU makes the
// target's fork fail. A probe in tracefs outlives the process that created it, hence [Machine.SweepProbes].
package event

import (
	"io/fs"
	"math/rand/v2"
	"os"
)

// Encoding holds the fields of struct perf_event_attr that choose an event.
type Encoding struct {
	Type                     uint32
	Config, Config1, Config2 uint64
	CPUs                     []int // where it can be opened; nil means on every CPU
}

// Event is something to count.
type Event struct {
	Name string // the canonical spelling, which parses to the same event
	Kind Kind
	Unit string // of a sample's period
	// Encodings has one entry, or on a hybrid CPU one for each kind of core. A probe has none until it is installed.
	Encodings []Encoding
	Path      string // of a uprobe's binary
	Symbol    string // of a uprobe or kprobe
}

const (
	unitNanoseconds = "nanoseconds"
	unitEvents      = "events"
	unitCycles      = "cycles"
	unitBytes       = "bytes"
)

// Machine is the kernel that events are looked up in. It holds nothing open and is safe for concurrent use.
type Machine struct {
	sysfs       sysfs
	procfs      fs.FS
	openTracefs func() (*os.Root, error)
	canCount    func(Encoding) bool
	newToken    func() uint32
}

// Host returns the machine that this process runs on.
func Host() *Machine {
	return &Machine{
		sysfs:       sysfs{os.DirFS("/sys")},
		procfs:      os.DirFS("/proc"),
		openTracefs: openHostTracefs,
		canCount:    hostCanCount,
		newToken:    rand.Uint32,
	}
}
