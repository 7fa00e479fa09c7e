package unwind

import "github.com/proffs/proffs/resolve/internal/sites"

// Sample is what the kernel recorded of one moment. With no chains and no registers, only IP is named.
type Sample struct {
	Time     sites.Time
	TID      int32 // in our own namespace; 0 if it is not known
	IP       uint64
	InKernel bool
	InGuest  bool // the kernel was running a virtual machine

	KernelChain []uint64 // innermost first
	UserChain   []uint64 // as the kernel found it by frame pointers
	Registers   []uint64 // the user registers of RegisterMask; of 32-bit x86 code, only the first nine
	Stack       []byte   // copied from the user stack pointer up
	// Returned says that the user registers are those just after a call, so that the PC is a return address.
	Returned bool

	// These are arm64's link register, for the caller of a leaf, which a chain lacks. Each is 0 if it is not known.
	KernelLink, UserLink uint64

	// These two come only from BPF.
	Goroutine Goroutine
	Walked    []byte // what the walker of the process's runtime wrote

	// Parked is set instead of the chains and registers for a thread that was found asleep.
	Parked *Parked

	Depth int // the most frames to keep
	// Untracked says that records were lost, so that the process's mappings cannot be trusted.
	Untracked bool
}

// Goroutine is the stack of the goroutine for which Go's runtime was working, on the thread's own stack.
type Goroutine struct {
	PC, SP    uint64 // as the runtime saved them when it left that stack
	LR        uint64 // likewise, on arm64
	StackBase uint64
	Stack     []byte // empty if there is none
}

// Parked is what /proc tells of a sleeping thread.
type Parked struct {
	Kernel []string // function names, innermost first
	PC, SP uint64   // 0 if unknown
}

// Stack is the frames of a sample, innermost first. There is always one.
type Stack struct {
	Sites     []*sites.Site
	Truncated bool
}
