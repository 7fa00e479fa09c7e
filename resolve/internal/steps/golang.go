package steps

import (
	"sync/atomic"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/gotab"
)

// GoFrame is what more is known of an address in Go code.
type GoFrame struct {
	Role     GoRole
	Switched bool   // the stack pointer is not where SPDelta says, so the rules follow the frame pointer
	SPDelta  uint64 // from the stack pointer up to the return address
	Size     uint64 // SPDelta once its prologue has run
	Morebuf  uint64 // see gotab.Func
	Entry    uint64 // of the function, in its file
	// Call caches the call instruction at this address. It holds nil until a walk needs it.
	Call atomic.Pointer[gotab.Call]
}

// GoRole marks the functions of Go's runtime that matter to a walk from one stack to another.
type GoRole uint8

// The roles.
const (
	GoOrdinary        GoRole = iota
	GoScheduler              // under mcall or morestack, it runs once the thread has let go of the goroutine
	GoLeavesGoroutine        // mcall or morestack, once on the thread's own stack: the goroutine may move, or run elsewhere
	GoRedirects              // under mcall, it changes where the thread's goroutine will go on
	GoCallsC                 // asmcgocall
	GoCalledFromC            // cgocallback, once on the goroutine's stack
	GoLinkedTwice            // crosscall2, which sets the frame pointer twice: the chain has a word above it that is no caller
	GoSignalEntry            // sigtramp
	GoSignalReturn           // what it returns to
	GoClone                  // it returns on two stacks
	GoVfork                  // it has moved its return address to a register
)

// Go is for an address that Go's pclntab covers.
func Go(a *arch.Arch, function gotab.Func) Steps {
	name := function.Frames[len(function.Frames)-1].Function
	frame := &GoFrame{
		Role: goRole(name, function), Switched: function.SwitchesStack, SPDelta: function.SPDelta, Morebuf: function.Morebuf,
		Entry: function.Start, Size: function.FrameSize,
	}
	if a.HasLink() {
		return goWithLink(name, function, frame)
	}
	s := Steps{Go: frame}
	switch {
	case frame.Role == GoSignalEntry:
		s.Calling = cfi.FixedRule(a, function.SPDelta, false) // the interrupted frame pointer is in the signal's context
	case function.Top, frame.Role == GoClone && frame.Switched:
		s.Root = true
	case frame.Role == GoLeavesGoroutine, frame.Switched && function.Frameless:
	case frame.Switched:
		// A callback may have moved the goroutine's stack, and asmcgocall's frame pointer then leads to the old one.
		s.Calling, s.KeepsFramePointer = cfi.FramePointerRule(a), frame.Role != GoCallsC
	default:
		hasFrame := function.SPDelta > 0
		s.Calling = cfi.FixedRule(a, function.SPDelta, hasFrame)
		s.Injected = isInjected(name)
		// The chain does not tell whether an interrupted function had set its own frame pointer.
		s.KeepsFramePointer = hasFrame && !s.Injected && frame.Role != GoLinkedTwice
	}
	s.Interrupted = s.Calling
	return s
}

// goWithLink gives no rules, since a frame on arm64 needs more than a rule can say of its frame pointer.
func goWithLink(name string, function gotab.Func, frame *GoFrame) Steps {
	s := Steps{Go: frame, Injected: isInjected(name), Root: function.Top && frame.Role != GoSignalEntry}
	// Assembly that adjusts the stack pointer has its return address elsewhere.
	irregular := function.SPDelta != 0 && function.SPDelta != function.FrameSize || name == "crosscall2"
	switch {
	case s.Injected && frame.Switched: // at its last instruction
		s.Go = nil
	case frame.Switched || irregular:
		s.Source = Instructions
	default:
		s.KeepsFramePointer = function.SPDelta > 0 && !s.Injected && frame.Role != GoSignalEntry
	}
	return s
}

func isInjected(name string) bool {
	return name == "runtime.asyncPreempt" || name == "runtime.sigpanic" || name == "runtime.debugCallV2"
}

// goRole looks at more than the name, which a function shares with its ABI wrapper.
func goRole(name string, function gotab.Func) GoRole {
	switch name {
	case "runtime.schedule", "runtime.goexit0", "runtime.stopm", "runtime.wakep":
		return GoScheduler
	case "runtime.recovery", "runtime.coroswitch_m":
		return GoRedirects
	case "crosscall2":
		const bothFrames = 8 + 48 + 24 // the assembler's, the host's registers, and the arguments
		if function.SPDelta == bothFrames {
			return GoLinkedTwice
		}
	case "runtime.sigreturn__sigaction", "runtime.sigreturn": // the second up to Go 1.20
		return GoSignalReturn
	case "runtime.clone":
		return GoClone
	}
	if function.Top && name == "runtime.sigtramp" {
		return GoSignalEntry
	}
	if function.SwitchesStack {
		switch name {
		case "runtime.mcall", "runtime.morestack":
			return GoLeavesGoroutine
		case "runtime.asmcgocall":
			return GoCallsC
		case "runtime.cgocallback":
			return GoCalledFromC
		case "syscall.rawVforkSyscall":
			return GoVfork
		}
	}
	return GoOrdinary
}
