package code

// Walker is a BPF program that reads a runtime's frames at the moment of a sample. See package capture.
type Walker struct {
	Object []byte // an ELF file with one program
}

// Capturer runs walkers. Its methods may be called from any goroutine.
type Capturer interface {
	// Attach has a walker run at each sample of a process, in place of any other. The config is the walker's to read, and
	// has at most 240 bytes. It may block.
	Attach(target Target, walker *Walker, config []byte) Attachment
	// Enable pauses or resumes all walkers. It does not block.
	Enable(bool)
}

// Attachment is a walker at work on one process. Only Err may be called from any goroutine.
type Attachment interface {
	// Err says why the walker does not run, or is nil. It does not block.
	Err() error
	// Remember tells the walker that it need no longer describe an id, and Forget that it must describe all again.
	Remember(id uint64)
	Forget()
	Close()
}

// Splicer is a Source with frames that are not on the native stack, as an interpreter's and a virtual thread's are not.
// Its walker captures them.
type Splicer interface {
	// Splice puts them among the native frames of a sample, once those have been unwound. It returns false to leave the
	// stack as it is, as it must if the capture is another runtime's. It may block.
	Splice(*NativeStack) (Spliced, bool)
}

// StackSplicer is a Splicer whose frames are on the stack, so that it can find them with no walk too. Its Runtime must be
// a ClaimingRuntime, which brings every sample in the runtime's files to the process's worker. It claims only
// frames that are Stuck, and need not be offered others.
type StackSplicer interface {
	Splicer
	// SplicesUnwalked reports whether Splice is also to be given the samples that no walker wrote to.
	SplicesUnwalked() bool
	// Prepare is given the innermost frame of a sample whose unwinding must wait for a file, to read what may be gone by then.
	Prepare(*Cursor)
}

// NativeStack is the user frames of a sample, and what a walker wrote at it. None of it may be kept.
type NativeStack struct {
	Frames []NativeFrame // innermost first
	Whole  bool
	Walked []byte
	// Innermost is where the first frame was, with the copied stack. Without one, it has only the time.
	Innermost Cursor
}

// NativeFrame is one frame that the unwinder found. It lies from its SP up to that of the next.
type NativeFrame struct {
	PC        uint64 // within the instruction that was interrupted, or within the call
	SP        uint64 // 0 if it is not known, as beyond the copied stack
	Function  uint64 // the address of its function's first byte; 0 if not known
	Method    string // of the physical function; Unknown in a stripped file
	Image     string
	Generated bool // it is in no file
}

// Spliced is the user frames that take the place of a NativeStack's. The slice need only last until the next call.
type Spliced struct {
	Frames []SplicedFrame // innermost first; never empty
	Whole  bool
}

// SplicedFrame is a frame of the runtime's, or if Name is nil, one of NativeStack.Frames.
type SplicedFrame struct {
	Name   *Name // never provisional
	Native int
}
