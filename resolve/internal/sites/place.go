package sites

import "github.com/proffs/proffs/jit"

// Tier is the kind of code at a place. Session files hold these numbers.
type Tier uint8

// The tiers. JIT is generated code of which no more is known.
const (
	Kernel Tier = iota
	Native
	Interpreted
	Baseline
	Optimized
	JIT
)

// String returns the name that reports use. Any value that is no tier is [other].
func (t Tier) String() string {
	return [...]string{"kernel", "native", "interpreted", "baseline", "optimized", "jit", "[other]"}[min(t, JIT+1)]
}

// TierOf places a runtime's tier among all tiers.
func TierOf(tier jit.Tier) Tier {
	switch tier {
	case jit.Interpreted:
		return Interpreted
	case jit.Baseline:
		return Baseline
	case jit.Optimized:
		return Optimized
	}
	return JIT
}

// The names that stand where there is no method or no file.
const (
	Unknown     = "[unknown]"
	KernelImage = "[kernel]"
	JITImage    = "[jit]"
	AnonImage   = "[anon]"
)

// Frame is one method at one source line.
type Frame = jit.Frame

// Place is the name of a site. It is immutable.
type Place struct {
	Image   string // a full path, or a pseudo-image such as [kernel]
	BuildID string // for a file that has none, "hash:" and a digest of its bytes
	Digest  uint64 // of the code, which tells apart two files that claim one BuildID; 0 where there is no file
	Address uint64 // as the ELF file numbers it, or the process for generated code; 0 in the kernel
	Tier    Tier
	Frames  []Frame // innermost inlined function first, the physical one last; never empty
	Hint    string  // why it has no name, and the next step

	Function *FunctionInfo // nil for kernel and generated code, and where nothing is known
}

// FunctionInfo describes the physical function of a place. It is immutable, and places may share one.
type FunctionInfo struct {
	Offset       uint64        // where it starts, as the ELF file numbers it; 0 if not known
	Signature    string        // its name with its parameters; "" if the symbol records none
	Declarations []Declaration // one for each of the place's frames, or none
}

// Declaration is what a compiler needs in order to find a frame's function in a profile.
type Declaration struct {
	Symbol    string // the full name of an instance of a generic Go function; otherwise ""
	StartLine int32  // 0 if not known
}

// Unnamed reports whether a place's method is Unknown.
func Unnamed(p *Place) bool { return p.Frames[0].Method == Unknown }

// UnknownFrames returns the frames of a place that has no name.
func UnknownFrames() []Frame { return []Frame{{Method: Unknown}} }
