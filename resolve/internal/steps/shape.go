package steps

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
)

// Shape is what the instructions around one site tell of its frame. It is immutable, and filled in as walks need it.
type Shape struct {
	Parts Parts // those that have been looked for
	Exact bool  // it is for a frame that was interrupted at the site, and not for one that made a call there

	// Layout.
	Root bool // nothing called this code
	// Signal is the rule of a signal trampoline. If PastSignal, it holds only inside the trampoline's system call.
	Signal     *cfi.Rule
	PastSignal bool
	// PastSystemCall means that one of the last few instructions was a system call. It is known only on arm64.
	PastSystemCall bool
	// Abandoned means that the function is about to move the stack pointer to an outer frame, as for an exception.
	Abandoned bool
	// Rules are certain from the instructions, and Guesses are not. The best come first.
	Rules, Guesses []*cfi.Rule

	// AllLayouts. Depth is how far the frame pointer is above the stack pointer.
	Depth    uint64
	HasDepth bool

	// Call. Callee is nil if no call instruction comes before the return address.
	Callee Callee
}

// Parts is a set of the parts of a Shape.
type Parts uint8

// The parts.
const (
	Layout     Parts = 1 << iota
	AllLayouts       // Layout, with the search taken past the first certain rule
	Call
)

// Callee is the code that a call can lead to with no further call.
type Callee interface {
	// Reaches reports whether an address of the caller's own image is in it.
	Reaches(address uint64) bool
	// Imports reports whether it comes to the PLT stub of a function.
	Imports(name string) bool
	// Open reports whether it may go on to code that cannot be seen, through a pointer or a PLT stub.
	Open() bool
	// Calls returns the return addresses of the calls that it makes, in the caller's own image.
	Calls() []uint64
}

// FramePointerRule returns the certain rule that shows the frame pointer to be the function's own, or nil.
func (s *Shape) FramePointerRule() *cfi.Rule {
	for _, rule := range s.Rules {
		if rule.KeepsFramePointer() {
			return rule
		}
	}
	return nil
}
