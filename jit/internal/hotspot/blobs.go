package hotspot

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/journal"
	"github.com/proffs/proffs/jit/internal/lru"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	interpreterName = "Interpreter"
	blobBytes       = 600 // with its names and rules
	inliningHint    = "methods that the JVM has inlined are counted in their caller, with no line between calls; " +
		"start it with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints to tell them apart"
)

// blob is a cached CodeBlob: an nmethod, the interpreter, or a stub.
type blob struct {
	vm.Found
	validity       validity
	usedAt         code.Time     // as of the last count of its sites
	gone           bool          // it was freed; it stays in the index so that reuse of its address is noticed
	reuses         bool          // it took the address of another
	name           *code.Name    // nil until it is seen running
	undescribed    *code.Name    // the same, for an instruction of which the JVM records nothing
	damage         error         // why its debug information, which may be megabytes, is not worth reading again
	safepointRules []frames.Rule // the unwind rules of an nmethod at a safepoint
}

func (b *blob) layout() frames.Method {
	return frames.Method{Arch: code.Host, FrameBytes: b.FrameBytes, FrameComplete: b.FrameComplete, OSREntry: b.OSREntry, IsWrapper: b.IsWrapper}
}

func (b *blob) tier() code.Tier {
	const c2 = 4
	switch {
	case b.Name == interpreterName:
		return code.Interpreted
	case b.Level == c2:
		return code.Optimized
	case b.Level > 0:
		return code.Baseline
	}
	return code.Untiered
}

func (b *blob) stubKind() frames.StubKind {
	switch name := b.Name; {
	case strings.HasPrefix(name, "I2C/C2I"):
		return frames.Adapter
	case name == "vtable chunks", name == "InlineCacheBuffer", name == "MethodHandles adapters":
		return frames.Dispatch
	case name == "DeoptimizationBlob", name == "UncommonTrapBlob":
		return frames.Deoptimizer
	case strings.HasPrefix(strings.ToLower(name), "upcall"), strings.HasPrefix(name, "optimized_upcall"):
		return frames.Upcall
	}
	return frames.Routine
}

// isForeignStub reports whether this is a stub of the foreign function API. A Cleaner frees those, and no counter shows
// it. No other stub that has run is ever freed.
func (b *blob) isForeignStub() bool {
	return b.stubKind() == frames.Upcall || strings.HasSuffix(b.Name, "invoker_blob")
}

// blobIndex is sorted by address, without overlaps.
type blobIndex []*blob

// after returns the index of the first blob that ends after an address.
func (x blobIndex) after(address uint64) int {
	return sort.Search(len(x), func(i int) bool { return x[i].End > address })
}

// blobCache holds the CodeBlobs that samples have reached, and notices when one is freed.
type blobCache struct {
	vm       *vm.VM
	counters *counters
	methods  *methodCache
	shared   *journal.Journal
	dropped  *droppedNames

	index  blobIndex
	header []byte // to read one header into

	nextScan          code.Time
	scannedGeneration uint64
}

func (bc *blobCache) bytes() int { return blobBytes * len(bc.index) }

// isEvictable is false of stubs, which are few, and whose proof a second reading would not give again.
func (b *blob) isEvictable() bool { return b.IsMethod || b.gone }

func (bc *blobCache) count(census *lru.Census) {
	for _, b := range bc.index {
		if b.isEvictable() {
			census.Add(b.usedAt, blobBytes+journal.RegionBytes)
		}
	}
}

// evict drops the blobs that have not been used after a time. Their sites must have been dropped.
func (bc *blobCache) evict(cutoff code.Time) {
	var forgotten []uint64
	bc.index = slices.DeleteFunc(bc.index, func(b *blob) bool {
		evicted := b.isEvictable() && b.usedAt <= cutoff
		if evicted && !b.gone {
			forgotten = append(forgotten, b.Code.Start)
			bc.dropped.add(b.name, b.undescribed)
		}
		return evicted
	})
	bc.shared.Forget(forgotten...)
}

// at returns the blob that is at an address now, or was last proved to be at time t or later.
func (bc *blobCache) at(pc uint64, t code.Time) (*blob, error) {
	if i := bc.index.after(pc); i < len(bc.index) && bc.index[i].Code.Contains(pc) {
		if there, err := bc.stillThere(bc.index[i], t); there || err != nil {
			return bc.index[i], err
		}
	}
	began := code.Now()
	found, err := bc.vm.BlobAt(pc)
	if err != nil {
		return nil, err
	}
	when, err := bc.counters.observe(&bc.counters.code)
	if err != nil {
		return nil, err
	}
	b := &blob{Found: found, usedAt: t, validity: bc.counters.code.newValidity(interval{began, when.ended})}
	if b.IsMethod {
		b.safepointRules = b.layout().AtSafepoint()
	}
	first := bc.index.after(b.Start)
	last := first
	for ; last < len(bc.index) && bc.index[last].Start < b.End; last++ {
		bc.retire(bc.index[last])
		b.reuses = b.reuses || bc.index[last].name != nil
	}
	bc.index = slices.Replace(bc.index, first, last, b)
	return b, nil
}

// stillThere reads a blob's header again if its validity ends before t. One read covers all samples of the batch, as
// they were taken before it.
func (bc *blobCache) stillThere(b *blob, t code.Time) (bool, error) {
	if b.gone || !bc.counters.code.expired(&b.validity, t) {
		return !b.gone, nil
	}
	header := bc.vm.Header(&b.Blob, bc.header)
	when, err := bc.counters.observe(&bc.counters.code, header)
	if err != nil {
		return false, err
	}
	bc.revalidate(b, header, when)
	return !b.gone, nil
}

// revalidate extends a blob's validity or retires the blob, by a header just read.
func (bc *blobCache) revalidate(b *blob, header remote.Span, read interval) {
	if bc.vm.Unchanged(&b.Blob, header) {
		bc.counters.code.extend(&b.validity, read)
	} else {
		bc.retire(b)
	}
}

func (bc *blobCache) retire(b *blob) {
	if !b.gone {
		b.gone = true
		bc.dropped.add(b.name, b.undescribed)
		bc.shared.Unload(b.Code.Start)
	}
}

// confirm is called for a blob whose address was on a stack at time t. It proves that this blob was the one there, and
// gives it its name.
func (bc *blobCache) confirm(b *blob, t code.Time) error {
	if !bc.counters.code.confirm(&b.validity, t) {
		return errUnproved
	}
	if !b.IsMethod && b.isForeignStub() {
		b.validity.live = false
	}
	if b.name != nil {
		return nil
	}
	frame := code.Frame{Method: b.Name}
	if b.IsMethod {
		m, err := bc.methods.at(b.Method, t)
		if err != nil {
			return err
		}
		frame = code.Frame{Method: m.Name, File: m.File}
	} else if !b.isForeignStub() {
		b.validity.until = forever
	}
	b.name = &code.Name{Frames: []code.Frame{frame}, Tier: b.tier()}
	if b.undescribed = b.name; b.tier() != code.Untiered && b.IsMethod && !bc.vm.EveryPCDescribed {
		b.undescribed = &code.Name{Frames: b.name.Frames, Tier: b.name.Tier, Hint: inliningHint}
	}
	bc.shared.Load(code.Region{Address: b.Code.Start, Size: b.Code.Size(), Tier: b.tier(), Method: frame.Method}, b.reuses)
	return nil
}

// scanFreed looks for freed blobs after the code counter has changed. Names do not depend on it, only the lists of code
// and of loads, so it is held to a thousandth of the time.
func (bc *blobCache) scanFreed() {
	const perRead, pauseFactor, minPause = remote.MaxSpans / 4, 1000, code.Time(time.Second)
	began := code.Now()
	if bc.scannedGeneration == bc.counters.code.generation || began < bc.nextScan {
		return
	}
	bc.scannedGeneration = bc.counters.code.generation
	expired := slices.DeleteFunc(slices.Clone(bc.index), func(b *blob) bool { return b.gone || !bc.counters.code.expired(&b.validity, bc.counters.code.until) })
	size := bc.vm.HeaderSize()
	buffer := make([]byte, min(len(expired), perRead)*size)
	for group := range slices.Chunk(expired, perRead) {
		headers := make([]remote.Span, len(group), len(group)+1)
		for i, b := range group {
			headers[i] = bc.vm.Header(&b.Blob, buffer[i*size:])
		}
		when, err := bc.counters.observe(&bc.counters.code, headers...)
		if err != nil {
			break
		}
		for i, b := range group {
			bc.revalidate(b, headers[i], when)
		}
	}
	bc.nextScan = began + max(minPause, pauseFactor*(code.Now()-began))
}
