package code

// ClaimingRuntime is a Runtime that also has frames in mapped files: an interpreter whose loop is C code, or a runtime
// that maps code compiled ahead of time. Its Source must be a Claimer or a StackSplicer.
type ClaimingRuntime interface {
	Runtime
	// MayClaim reports, without I/O, whether frames in a mapped file should be offered to its source. Each sample with
	// a frame there is then unwound by the process's worker, so it should be true of as few files as possible.
	MayClaim(Mapping) bool
}

// Claimer is a Source that can replace or name the frames in mapped files.
type Claimer interface {
	// Claim is offered, innermost first, each frame of a sample that is in a file of which a MayClaim is true. It
	// returns false to leave the frame native. It may block, as Step may.
	//
	// Cursor.Carry is 0 at a sample's first offer, and keeps its value to the next across any frames between. An
	// interpreter keeps its place in its own list of frames there.
	Claim(*Cursor) (Claim, bool)
}

// Claim is what a runtime puts in the place of one native frame.
type Claim struct {
	// Names become one frame each, innermost first. With none the native frame is dropped, unless it is the sample's
	// first. They are never provisional. The slice need only last until the next call.
	Names []*Name
	// KeepNative keeps the native frame too, as the caller of Names.
	KeepNative bool
	// Stepped means that the source has set the cursor's PC, SP and FP to the caller's. Otherwise the file's own unwind
	// rules apply.
	Stepped bool
}
