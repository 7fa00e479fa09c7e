package resolve

import (
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/refine"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

type (
	// Time is CLOCK_MONOTONIC in nanoseconds.
	Time = sites.Time
	// PID is a process id in our own namespace.
	PID = jit.PID

	// Mapping is an executable mapping, as the kernel reports it. A file has either a Device and an Inode, or a
	// BuildID, which is weaker: two files can claim one.
	Mapping = procmaps.Mapping
	// Sample is what the kernel recorded of one moment. With no chains and no registers, only IP is named.
	Sample = unwind.Sample
	// Goroutine is the stack of the goroutine for which Go's runtime was working.
	Goroutine = unwind.Goroutine
	// Parked is what /proc tells of a sleeping thread.
	Parked = unwind.Parked

	// Stack is the frames of a sample, innermost first. There is always one.
	Stack = unwind.Stack
	// Site is one address in one image. Its methods may be called from any goroutine.
	Site = sites.Site
	// Place is the name of a site. It is immutable.
	Place = sites.Place
	// FunctionInfo describes the physical function of a place.
	FunctionInfo = sites.FunctionInfo
	// Declaration is what a compiler needs in order to find a frame's function in a profile.
	Declaration = sites.Declaration
	// Frame is one method at one source line.
	Frame = sites.Frame
	// Tier is the kind of code at a place. Session files hold these numbers.
	Tier = sites.Tier
	// Span is the site that an address was from a time on, until the next span.
	Span = sites.Span

	// Pending is work that Improve has started.
	Pending = refine.Pending
)

// The tiers. JIT is generated code of which no more is known.
const (
	Kernel      = sites.Kernel
	Native      = sites.Native
	Interpreted = sites.Interpreted
	Baseline    = sites.Baseline
	Optimized   = sites.Optimized
	JIT         = sites.JIT
)

// TierOf places a runtime's tier among all tiers.
func TierOf(tier jit.Tier) Tier { return sites.TierOf(tier) }

// Detail is how much a reader wants to know of a site.
type Detail uint8

// The details. Each includes those before it.
const (
	Symbols Detail = iota + 1 // function names, from debug files too
	Lines                     // source lines and inlined functions
)

// Changes hears, during Deliver, of names that came late.
type Changes interface {
	// Renamed says that all samples of a site have a better name.
	Renamed(*Site)
	// Replaced says that from a time on, samples of these sites belong to other sites, each for a span of time.
	Replaced(since Time, by map[*Site][]Span)
}
