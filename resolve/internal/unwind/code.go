// Package unwind turns the registers and copied stack of a sample into frames.
//
// A walk does no I/O: it is a function of the Sample, the architecture, and the answers of a Code.
// It pushes the kernel's frames, and then finds the user's in one of two ways. With registers, it applies each
// frame's rules to the copied bytes, and past their end goes on along the kernel's chain of frame pointers. Without
// registers it has only that chain.
package unwind

import (
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// Code tells a walk what is at each address. It is all that the walk knows of the process and the kernel.
type Code interface {
	// KernelReady reports whether KernelAt can answer. If not, the walk is blocked.
	KernelReady() bool
	KernelAt(address uint64) *sites.Site
	KernelFunction(name string) *sites.Site

	// UserAt returns the kind of code at an address, and its site if it is in a file. If resumable is set, the walk
	// can stop at NotLoaded and later go on from this frame.
	UserAt(address uint64, resumable bool) (*sites.Site, Kind)
	Mapped(address uint64) bool
	// Shape examines the instructions around pc, whose site is given. With no shape, it says how the walk ends.
	Shape(site *sites.Site, pc uint64, exact bool, parts steps.Parts) (*steps.Shape, Ending)

	// Runtime returns nil unless the state is RuntimeReady.
	Runtime() (Runtime, RuntimeState)
}

// Kind is what lies at a user address.
type Kind uint8

// The kinds.
const (
	Native    Kind = iota // code in a file
	Claimable             // code in a file, where a runtime may have frames of its own
	Generated             // code in no file
	Unmapped
	NotLoaded // a file that has yet to be read, which blocks the walk
)

// Ending is how a walk ends.
type Ending uint8

// The endings.
const (
	Continue  Ending = iota // it has not ended
	Whole                   // it reached the outermost frame
	Truncated               // there are callers that it cannot know
	Blocked                 // it needs something that Code does not have yet
)

// RuntimeState says whether a process's runtime can be asked.
type RuntimeState uint8

// The states.
const (
	RuntimeReady    RuntimeState = iota
	RuntimeNotYet                // not on this goroutine, or not attached yet, which blocks the walk
	RuntimeLate                  // the sample can wait for it no longer
	RuntimeOff                   // jit=off
	RuntimeTooLarge              // it was dropped for its memory
)

// Runtime names and unwinds the frames of a process's language runtime.
type Runtime interface {
	// Cursor returns memory of the runtime's own, so that asking it allocates nothing.
	Cursor() *Cursor
	// Step names a frame of generated code. If stepped, it has moved the cursor to the caller; if not, leave applies.
	Step(*jit.Cursor) (site *sites.Site, leave steps.Steps, stepped bool)
	// Claim offers it a frame of Claimable code. The result is valid until the next call.
	Claim(*jit.Cursor) (Claim, bool)
	// Splice has it put the frames that its walker captured among the native ones, whose sites are given. The result is
	// valid until the next call.
	Splice(stack *jit.NativeStack, native []*sites.Site) (spliced []*sites.Site, whole, ok bool)
	// SplicesUnwalked reports whether Splice is also for the samples that no walker wrote to.
	SplicesUnwalked() bool
	// Prepare tells it of a sample that it will be given to splice, but whose walk is blocked.
	Prepare(innermost *jit.Cursor)
}

// Cursor is a jit.Cursor with room for its registers, and for the frames that are given to Splice.
type Cursor struct {
	jit.Cursor
	registers [arch.MaxRegisters]uint64
	native    jit.NativeStack
}

// Claim is a jit.Claim whose names have become sites.
type Claim struct {
	Sites               []*sites.Site
	KeepNative, Stepped bool
}

// CallSite steps back from a return address into its call, which may be the last instruction of its function.
// An exact PC was interrupted, and is no return address.
func CallSite(pc uint64, exact bool) uint64 {
	if exact {
		return pc
	}
	return pc - 1
}
