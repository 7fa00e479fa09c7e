// Package store keeps the samples of one counter within a memory budget.
//
// Names, locations and stacks are interned into pointer-free tables, so that a sample is one small [Row]. Recent rows
// are the history: an append-only log in chunks. [Store.Trim] folds older rows into totals, which forget the time, the
// CPU and the thread id. When the totals fill, exited processes merge, and the rarest stacks become [other]. No step
// changes the number of samples, their value, or who owns them.
//
// One goroutine writes a [Store]. A [Snapshot] shares its pages and chunks, which the writer copies before it changes
// them, so readers take no lock. The queries are in package view.
package store

import (
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/resolve"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = resolve.Time

// Key identifies a Location, and is chosen by the caller of Add. The two largest values are reserved.
type Key uint64

// ProcessKey identifies a Process, and is chosen by the caller of Add. A later process has a larger key.
type ProcessKey uint64

// Tier is the kind of code at a location. Session files hold these numbers.
type Tier = resolve.Tier

// The tiers. NoTier is for samples without a stack.
const (
	Kernel      = resolve.Kernel
	Native      = resolve.Native
	Interpreted = resolve.Interpreted
	Baseline    = resolve.Baseline
	Optimized   = resolve.Optimized
	JIT         = resolve.JIT
	NoTier      = JIT + 1
)

// Markers, which take the place of a name.
const (
	OtherName   = "[other]"
	OutsideName = "[outside]"
	UnknownName = label.Unknown
)

// The most that is kept of one input. A deeper stack is truncated, and a longer text is cut.
const (
	MaxDepth     = 1 << 14
	MaxInline    = 255
	MaxTextBytes = 1 << 16
)

// Frame is a function at a location, inlined or physical.
type Frame = resolve.Frame

// FunctionInfo describes the physical function at a location.
type FunctionInfo = resolve.FunctionInfo

// Declaration describes the function of one frame.
type Declaration = resolve.Declaration

// Location is a place in code.
type Location struct {
	Image, BuildID string // a full path, or a pseudo-image such as [kernel]
	Digest         uint64 // tells apart two files that claim one BuildID; 0 if not known
	Address        uint64 // ELF virtual address, process address for JIT code, 0 for the kernel
	Tier           Tier
	Frames         []Frame       // innermost inline first, the physical function last
	Hint           string        // why it is nameless, and the next step
	Function       *FunctionInfo // may be nil
}

// IsContentHash reports whether a location's BuildID is a digest of a file that has no build id.
func IsContentHash(buildID string) bool { return strings.HasPrefix(buildID, "hash:") }

// ContentHash returns such a digest without OpenTelemetry's htlhash, which follows it only in newer files.
func ContentHash(buildID string) string {
	if last := strings.LastIndexByte(buildID, ':'); last >= len("hash:") {
		return buildID[:last]
	}
	return buildID
}

// Process is one program run: an exec starts a new one.
type Process struct {
	Key                    ProcessKey
	PID, Parent, NSPID     int32
	Name, Program, Cmdline string // Program is the executable's path
	UID                    uint32
	Private                bool // for privileged readers only
	Outside                bool // stands for all processes outside the PID namespace
	Start, End             Time // End is 0 while it lives
	Hint                   string
}

// Stack is a call stack, innermost at 0. Location is asked only for a Key that the store does not hold.
type Stack interface {
	Len() int
	Key(i int) Key
	Location(i int) Location
}

// Sample is Count samples with one stack, whose periods add up to Value.
type Sample struct {
	Time         Time
	Process      *Process // copied if its Key is new
	TID          int32
	Labels       label.Values
	CPU          int32
	Count, Value uint64
	Stack        Stack // nil or empty for a process outside
	Truncated    bool
}

// Span says what was at an address from a time on. Location is used only if Key is new.
type Span struct {
	From     Time
	Key      Key
	Location Location
}

// Moment says when a snapshot is taken and how to show it.
type Moment struct {
	Since, End  Time
	WallOffset  int64 // Unix nanoseconds = Time + WallOffset
	Inline      bool  // false shows physical functions only
	NoFunctions bool  // it is from a session that was saved before the table of functions existed

	// Runs is when the counter ran, by their starts; nil means all the time from Since to End. They overlap only where the
	// time of day was set back.
	Runs []Period
	// Coarse is where the rows have only the time at which their step began. Elsewhere a row is in its true second.
	Coarse []CoarsePeriod
}

// Period is a stretch of time that excludes its end.
type Period struct{ From, To Time }

// Overlap returns the zero value if there is none.
func (p Period) Overlap(other Period) Period {
	if both := (Period{max(p.From, other.From), min(p.To, other.To)}); both.From < both.To {
		return both
	}
	return Period{}
}

// Clip returns the parts of some runs that are within p. It never returns nil, which a Moment takes for all the time.
func (p Period) Clip(runs []Period) []Period {
	clipped := []Period{}
	for _, run := range runs {
		if run = run.Overlap(p); run != (Period{}) {
			clipped = append(clipped, run)
		}
	}
	return clipped
}

// CoarsePeriod is a period whose rows are added up by steps, which start at multiples of Step in Unix time.
type CoarsePeriod struct {
	Period
	Step time.Duration
}
