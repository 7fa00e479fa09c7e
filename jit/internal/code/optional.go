package code

import "math"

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

// Trimmer is a Source that can forget what it can read again.
type Trimmer interface {
	// Trim is called between batches, once all samples up to a time have been named. It forgets what was used longest ago
	// until Bytes, less what is pinned, is about limit or less. It may also forget dead code. It returns some of the names
	// that it will not give again.
	Trim(limit int, named Time) (dropped []*Name)
}

// NoLimit has Trim forget only dead code.
const NoLimit = math.MaxInt

// Pinner is a Source that holds what it cannot read again.
type Pinner interface {
	// Pinned is that part of Bytes.
	Pinned() int
}
