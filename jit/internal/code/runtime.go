package code

import "time"

// Target identifies a process. Its owner, namespaces and directories are in /proc while it lives.
type Target struct {
	PID   PID
	Start Time // its fork, or its latest exec where that was seen
	// Capturer runs BPF walkers. If it is nil, only the sources that need none give names.
	Capturer Capturer
}

// Mapping is an executable mapping of a process.
type Mapping struct {
	Start, End uint64
	Offset     uint64
	Path       string // as the process sees it; empty for anonymous memory, /dev/zero and memfds
}

// Runtime finds a source of names in a process. A new runtime is one package with one of these.
type Runtime interface {
	// Detect reports, without I/O, whether a mapping suggests this runtime.
	Detect(Mapping) bool
	// Attach returns the source for a process, without I/O.
	Attach(Target) Source
}

// Source names and unwinds the generated code of one process. Refresh, Step, Names and Close may block, and are called
// by one goroutine at a time. The other methods are called from any goroutine and never wait for I/O.
type Source interface {
	// Refresh catches up with the runtime; every sample of the next batch was taken before the call. It reports whether
	// provisional names may have changed, and how soon it wants another call if no batch comes (0 for never).
	Refresh(maps Mappings, exited bool) (late bool, again time.Duration)
	// Step names the frame at the cursor. It returns false if the address is not this source's to name.
	Step(*Cursor) (Step, bool)
	// Names tells what is now known to have been at an address between two times. A source that gives no provisional
	// names returns nil.
	Names(addr uint64, from, to Time) []Span
	// Close drops descriptors and lookup tables. Status, Code and Loads go on answering.
	Close()

	Status() Status
	Code() []Region
	Loads() []Load
	// Bytes estimates the memory held.
	Bytes() int
}

// Hurrier is a Source that can tell when its samples lose their names by waiting for Step.
type Hurrier interface {
	// Hurried is called for each sample, from any goroutine.
	Hurried() bool
}

// Status is what a source has to say about itself.
type Status struct {
	Runtime     string // such as "hotspot 21.0.4"; empty if the source cannot tell
	Version     string // such as "3.13.5", if it says more than Runtime
	Source      string // such as "hotspot" or "perfmap"; empty while it gives no names
	Hint        string // why it gives none
	Unnamed     string // why some code has none although it gives names, if it can tell
	Regions     int
	Reused      int      // regions that took the address of an earlier one
	Ambiguous   int      // frames named [ambiguous]
	Problems    []string // what was ignored or failed, and why
	OnlySplices bool     // it steps over no frame, and keeps no list of code
	Calm        bool     // its names stay right if samples wait some tenths of a second for Step
}
