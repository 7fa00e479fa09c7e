// Package jit tells what code a runtime had at an address at a time, and how to step over its frame.
//
// A caller passes each executable mapping to Detect, and calls Watch for a process in which one fires. The Process that
// it gets joins that process's sources of names: a runtime's own tables, a jitdump, a perf map. Nothing here runs by
// itself. There is no goroutine and no timer, so a process that is not sampled costs no CPU.
//
// A runtime may buffer its records, so a name can be provisional. When Refresh reports that records came late, the
// caller asks Names about the provisional addresses and renames the samples that it still holds.
//
// Step is for addresses in no file. A runtime may also have frames in a file: MayClaim tells which files, and Claim
// names them. An interpreter's frames are not on the stack at all. Its BPF walker copies them at the sample, and Splice
// puts them among the native ones.
//
// A new runtime is one package that implements code.Runtime, or code.ClaimingRuntime, and one entry in runtimes.
package jit

import (
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/cpython"
	"github.com/proffs/proffs/jit/internal/dotnet"
	"github.com/proffs/proffs/jit/internal/frame"
	"github.com/proffs/proffs/jit/internal/hotspot"
	"github.com/proffs/proffs/jit/internal/jitdump"
	"github.com/proffs/proffs/jit/internal/perfmap"
	"github.com/proffs/proffs/jit/internal/php"
	"github.com/proffs/proffs/jit/internal/ruby"
	"github.com/proffs/proffs/jit/internal/v8"
)

// The types that all runtimes share.
type (
	// Time is CLOCK_MONOTONIC in nanoseconds, the clock of samples.
	Time = code.Time
	// PID is a process id in our own namespace.
	PID = code.PID
	// Tier says how a runtime executes a method.
	Tier = code.Tier
	// Frame is one method at one source line.
	Frame = code.Frame
	// Name is what was at an address. It is immutable, so its pointer can be a key.
	Name = code.Name
	// Span is the name of an address from a time on, until the next span.
	Span = code.Span
	// Region is a piece of generated code.
	Region = code.Region
	// Action is what happened to a region: "load", "move" or "unload".
	Action = code.Action
	// Load is one change to a process's generated code.
	Load = code.Load
	// Target identifies a process.
	Target = code.Target
	// Mapping is an executable mapping of a process.
	Mapping = code.Mapping
	// Mappings is all of those at one moment, for Process.CatchUp.
	//
	// Deprecated: plumbing between proffs's own packages.
	Mappings = code.Mappings
	// Thread is a thread as the kernel knows it.
	Thread = code.Thread
	// Cursor is a position in the stack of one sample.
	Cursor = code.Cursor
	// Step is one frame of generated code.
	Step = code.Step
	// Claim is what a runtime puts in the place of one native frame.
	Claim = code.Claim
	// NativeStack is the user frames of a sample, and what a walker wrote at it.
	NativeStack = code.NativeStack
	// NativeFrame is one frame that the unwinder found.
	NativeFrame = code.NativeFrame
	// Spliced is the frames that take the place of a NativeStack's.
	Spliced = code.Spliced
	// SplicedFrame is one of those.
	SplicedFrame = code.SplicedFrame
	// Walker is a BPF program that reads a runtime's frames at the moment of a sample.
	Walker = code.Walker
	// Capturer runs walkers.
	Capturer = code.Capturer
	// Attachment is a walker at work on one process.
	Attachment = code.Attachment
	// Unwind says how to reach a frame's caller.
	Unwind = code.Unwind
	// UnwindTable is an .eh_frame that a runtime gave for a region.
	UnwindTable = code.UnwindTable
)

// The tiers.
const (
	Untiered    = code.Untiered
	Interpreted = code.Interpreted
	Baseline    = code.Baseline
	Optimized   = code.Optimized
)

// The ways to unwind.
const (
	ByFramePointer = code.ByFramePointer
	ByTable        = code.ByTable
	Stepped        = code.Stepped
	Stuck          = code.Stuck
	Outermost      = code.Outermost
)

// Now reads the clock of samples.
func Now() Time { return code.Now() }

// runtimes lists the sources of names, the most trusted first.
var runtimes = []code.Runtime{
	hotspot.Runtime{},
	dotnet.Runtime{},
	cpython.Runtime{},
	v8.Runtime{},
	ruby.Runtime{},
	php.Runtime{},
	jitdump.Runtime{},
	perfmap.Runtime{},
}

// Detect reports whether an executable mapping makes its process worth a Watch. It does no I/O.
func Detect(m Mapping) bool {
	return slices.ContainsFunc(runtimes, func(r code.Runtime) bool { return r.Detect(m) })
}

// MayClaim reports whether a runtime may have frames of its own in a mapped file, so that the frames there should be
// offered to Process.Claim. It does no I/O.
func MayClaim(m Mapping) bool {
	return slices.ContainsFunc(runtimes, func(r code.Runtime) bool {
		claiming, ok := r.(code.ClaimingRuntime)
		return ok && claiming.MayClaim(m)
	})
}

// NamesThreads reports whether a mapping is of a runtime that Process.ThreadName can ask. It does no I/O.
//
// Deprecated: plumbing between proffs's own packages.
func NamesThreads(m Mapping) bool {
	return slices.ContainsFunc(runtimes, func(r code.Runtime) bool {
		_, names := r.(code.ThreadNamingRuntime)
		return names && r.Detect(m)
	})
}

// FrameAt is for code that a runtime generated into its own binary with no unwind table, such as V8's builtins. From a
// function's code and the offset of an interrupted PC, it tells how many bytes lie between SP and the return address,
// and whether the last eight hold the caller's frame pointer. If that is not known, follow the frame pointer.
func FrameAt(function []byte, offset int) (frameBytes uint64, savedFP, known bool) {
	return frame.At(function, offset)
}
