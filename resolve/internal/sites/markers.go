package sites

import "github.com/proffs/proffs/resolve/internal/steps"

// JITTooLargeHint explains a runtime that was dropped for its memory.
const JITTooLargeHint = "the names of this JIT's code outgrew their share of memory, and were dropped; " +
	"raise the setting memory, and then write 'set jit=off' and 'set jit=on' to ctl"

// Markers are the [unknown] sites that stand for code in no image, each with its own cause.
type Markers struct {
	Unmapped, Untracked, JITOff, JITTooLarge, JITLate, UnreadParked, GoGrowing *Site
	// OtherStack stands for the callers of code that a signal interrupted on a stack that was not copied.
	OtherStack *Site
	// NoLink stands for the callers of a leaf in which a thread was found asleep, on arm64.
	NoLink *Site
}

// NewMarkers makes the markers.
func NewMarkers(r *Registry) *Markers {
	site := func(image string, tier Tier, hint string) *Site {
		return r.New(&Place{Image: image, Tier: tier, Frames: UnknownFrames(), Hint: hint}, steps.Steps{})
	}
	return &Markers{
		Unmapped: site(Unknown, Native, "the address was in no mapping that proffs knew of"),
		Untracked: site(Unknown, Native,
			"the kernel dropped records of what was mapped where; names resume once /proc has been read again"),
		UnreadParked: site(Unknown, Native,
			"a thread that was asleep already shows its stack only to root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"),
		NoLink: site(Unknown, Native, "a thread was asleep already, in a function whose caller is found only from a register "+
			"that /proc does not show; its stack is whole from its next sleep on"),
		GoGrowing: site(Unknown, Native,
			"a Go function was growing its stack, and as it was called through a pointer, the sample does not say which"),
		OtherStack: site(Unknown, Native, "a signal handler ran on a stack of its own (sigaltstack), and a sample copies only "+
			"the stack in use; the interrupted code's callers are found only if all of it keeps frame pointers"),
		JITOff:      site(AnonImage, JIT, "JIT code is not named while jit=off; write 'set jit=on' to ctl"),
		JITTooLarge: site(AnonImage, JIT, JITTooLargeHint),
		JITLate:     site(AnonImage, JIT, "the runtime could not be read in time to name its code"),
	}
}
