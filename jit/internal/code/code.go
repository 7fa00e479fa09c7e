// Package code holds the types that all runtimes share, and the interface that a runtime implements.
package code

// Time is CLOCK_MONOTONIC in nanoseconds, the clock of samples.
type Time int64

// PID is a process id in the daemon's namespace.
type PID int32

// Tier says how a runtime executes a method.
type Tier uint8

// The tiers. Untiered is generated code whose tier is not known, and stubs.
const (
	Untiered Tier = iota
	Interpreted
	Baseline
	Optimized
)

// Frame is one method at one source line.
type Frame struct {
	Method string
	File   string
	Line   int32
}

// Name is what was at an address. It is immutable, and the same code at the same address gives the same pointer for
// as long as it is cached, so that callers can intern by pointer.
type Name struct {
	Frames []Frame // innermost inlined method first, the physical one last; never empty
	Tier   Tier
	Hint   string // for [unknown] and [ambiguous]: the cause and the next step
	// NoCode means that it only stands for callers that are not known, and so is in no image.
	NoCode bool
}

// Span is the name of an address from a time on, until the next span.
type Span struct {
	From Time
	Name *Name
	// Provisional means that a record still in the runtime's buffer could change the name.
	Provisional bool
}

// Region is a piece of generated code.
type Region struct {
	Address, Size uint64
	Tier          Tier
	Method        string
}

// Action is what happened to a region.
type Action string

// The actions, as users read them.
const (
	Loaded   Action = "load"
	Moved    Action = "move"
	Unloaded Action = "unload"
)

// Load is one change to a process's generated code.
type Load struct {
	Time   Time
	Action Action
	Region
}
