package code

// Thread is a thread as the kernel knows it.
type Thread struct {
	TID  int32  // in our own namespace
	Comm string // its name, of at most 15 bytes
}

// ThreadNamingRuntime is a Runtime whose Source is a ThreadNamer.
type ThreadNamingRuntime interface {
	Runtime
	NamesThreads()
}

// ThreadNamer is a Source that knows more of its threads' names than the kernel does.
type ThreadNamer interface {
	// ThreadName returns the name that a thread has now, or "". It may block, as Step may.
	ThreadName(Thread) string
}
