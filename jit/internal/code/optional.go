package code

// LinkedRuntime is a Runtime that may be linked into a program of any name, where Detect cannot know it.
type LinkedRuntime interface {
	Runtime
	// IsLinkedInto is asked once about the program of a process that has generated code. It may block.
	IsLinkedInto(t Target, program Mapping) bool
}

// Settler is a Source that can tell when it has long been calm, and loses hardly a name by that.
type Settler interface {
	// Settled is called for each sample, from any goroutine.
	Settled() bool
}

// LineExplainer is a Source that can tell why some code has names but no lines.
type LineExplainer interface {
	// NoLines is called from any goroutine, and never waits for I/O.
	NoLines() []string
}
