package resolve

import "github.com/proffs/proffs/resolve/internal/listing"

type (
	// Lister finds the binaries and sources of sampled code, for one reader. It needs no Resolver.
	Lister = listing.Lister
	// Opener opens regular files with one user's rights.
	Opener = listing.Opener
	// Build is the code of one image as it was sampled.
	Build = listing.Build
	// Listing reads the text and the instructions of one build. Its methods block, and are for one goroutine at a time.
	Listing = listing.Listing
	// Source is the text of a source file.
	Source = listing.Source
	// Disassembly is the functions around some addresses, in order of address.
	Disassembly = listing.Disassembly
	// Function is the instructions of a function, or of a part that the compiler moved out of it.
	Function = listing.Function
	// Instruction is one instruction, and its innermost frame if that is known.
	Instruction = listing.Instruction
)

// Shelf is the earlier name of Lister.
//
// Deprecated: Use Lister.
type Shelf = Lister
