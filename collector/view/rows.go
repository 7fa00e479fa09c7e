package view

import (
	"time"

	"github.com/proffs/proffs/collector/internal/store"
)

// Tier is the kind of code in a frame. Its String is the name that users see.
type Tier = store.Tier

// The tiers. NoTier, shown as [other], is that of markers and of samples without a stack.
const (
	Kernel      Tier = store.Kernel
	Native      Tier = store.Native
	Interpreted Tier = store.Interpreted
	Baseline    Tier = store.Baseline
	Optimized   Tier = store.Optimized
	JIT         Tier = store.JIT
	NoTier      Tier = store.NoTier
)

// ParseTier is the inverse of a tier's String.
func ParseTier(name string) (Tier, bool) {
	for tier := Kernel; tier <= NoTier; tier++ {
		if tier.String() == name {
			return tier, true
		}
	}
	return NoTier, false
}

// Markers, which take the place of a name. A Match is called with them as with any name.
const (
	OtherName     = store.OtherName
	UnknownName   = store.UnknownName
	TruncatedName = "[truncated]"
	KernelName    = "[kernel]"
)

const ambiguousName = "[ambiguous]"

// Weight is a number of samples and the sum of their periods.
type Weight struct{ Samples, Value uint64 }

func (w *Weight) add(more Weight) {
	w.Samples += more.Samples
	w.Value += more.Value
}

// Summary describes a view as a whole. The counts are in samples.
type Summary struct {
	Weight
	Unknown   uint64 // taken in [unknown] code
	Ambiguous uint64 // taken in [ambiguous] code
	Truncated uint64 // whose stack starts with [truncated]
	Folded    uint64 // older than the history: their time, CPU and thread id are gone
	Other     uint64 // folded further: their callers, or their whole stack, are [other]
	Unseen    uint64 // not in the view, but might belong: folding dropped what a filter selects by
	NotOwn    uint64 // that Own has left whole, as their stack has no frame of the program's own

	NoOffsets bool // the samples are from a session that is too old to hold offsets, signatures and start lines

	Hints []Hint // most samples first

	HistoryFrom time.Time // no sample from then on is folded
	Since, End  time.Time // of the counter, whatever the filters
}

// Hint says why some samples lack names, and what would give them.
type Hint struct {
	Text    string
	Samples uint64
}

// ProcessRow is the view Process(PID, Back). The Other row holds merged processes, and has no view.
type ProcessRow struct {
	Weight
	PID   int32
	Back  int
	Name  string
	Other bool
}

// ProgramRow is the processes of one name.
type ProgramRow struct {
	Weight
	Name      string
	Processes int
	Other     bool
}

// ThreadRow is the view Thread(TID), under its latest name. If several PIDs have had the TID, the row is Shared, and
// is the view Process(PID, Back).Thread(TID). The Other row holds folded samples, and has no view.
type ThreadRow struct {
	Weight
	PID, TID int32
	Name     string
	Shared   bool
	Back     int
	Other    bool
}

// ImageRow is the samples taken in one image.
type ImageRow struct {
	Weight
	Path  string
	Other bool
}

// MethodRow is the samples taken in one method of one image, a full path. Total has those with it anywhere on the stack.
type MethodRow struct {
	Weight
	Total         Weight
	Image, Method string
	Other         bool
}

// FunctionRow is the samples taken in one physical function, with all that is inlined in it. It is the view
// ImagePath(Image).Function(Offset) or, if Offset is 0, ImagePath(Image).Method(Method).
type FunctionRow struct {
	Weight
	Image, Method string
	Offset        uint64 // where it starts, as the ELF file numbers it; 0 in the kernel, in generated code, and if not known
	Signature     string // Method, with its parameters if they are known
	NoView        bool   // that view has other samples than the row, as when two builds of an image have the offset
	Other         bool
}

// CPURow is the samples taken on one CPU. The Other row holds folded samples, and has no view.
type CPURow struct {
	Weight
	CPU   int32
	Other bool
}

// CgroupRow is the samples taken in one cgroup.
type CgroupRow struct {
	Weight
	Path  string
	Other bool
}

// TierRow is the samples taken in one tier. The Other row is NoTier.
type TierRow struct {
	Weight
	Tier  Tier
	Other bool
}

// SecondRow is the samples taken in one second. The Other row holds folded samples, and has no view.
type SecondRow struct {
	Weight
	UnixSecond int64
	Other      bool
}

// LineRow is the samples taken on one line of one method. File is "" and Line 0 where they are not known.
type LineRow struct {
	Weight
	File   string
	Line   int32
	Method string
	Other  bool
}

// CallRow is the samples in which a method directly calls, or is called by, the one asked about.
type CallRow struct {
	Weight
	Image, Method string
	Other         bool
}

// AddressRow is the samples taken at one address of one method, which is never an inlined one. The Other row holds
// the samples whose address is folded away or hidden.
type AddressRow struct {
	Weight
	Address uint64
	Method  string
	Other   bool
}

// Frame is one step of a stack in a CallTree. The markers [truncated], [other] and [outside] are their own Image.
type Frame struct {
	Method, Image string
	Tier          Tier
}

// TraceFrame is one step of a Trace. An Inlined frame is part of the frame before it, and has the same Address.
type TraceFrame struct {
	Method, Image string
	Tier          Tier
	File          string
	Line          int32
	Address       uint64
	BuildID       string
	Hash          string // stands in for the build id of a file that has none
	Digest        uint64 // tells apart two files that claim one build id; 0 if not known
	Inlined       bool
	Offset        uint64 // as in a FunctionRow; 0 if Inlined
	StartLine     int32  // of the function; 0 if not known
	Symbol        string // the full name of an instance of a generic Go function; otherwise ""
}

// Trace is the samples that have the same process, thread, labels and addresses.
type Trace struct {
	Weight
	PID, TID                int32 // 0 once folded away
	Process, Thread, Cgroup string
	Frames                  []TraceFrame // outermost first; the iterator reuses the slice, so clone it to keep or change it
	SameFrames              bool         // as the trace before has; if false, they may still be
	Labels                  []string     // indexed by Label, so Thread and Cgroup are here too; reused as Frames is
	Cut                     bool         // the view drops inner frames, so the last Address may be within a call instruction
}

// ProcessInfo is what is known of one process.
type ProcessInfo struct {
	PID, Parent, NSPID     int32 // NSPID is its id in its own PID namespace
	Name, Program, Cmdline string
	UID                    uint32
	Private                bool      // for privileged readers only
	Start, End             time.Time // zero if unknown, and End while it lives

	// Where a live process is now. A view leaves these empty, as there they are labels of each sample.
	Cgroup, Container, Pod, Service string
}
