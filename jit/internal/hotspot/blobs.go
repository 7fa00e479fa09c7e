package hotspot

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/vm"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	interpreterName = "Interpreter"
	blobBytes       = 448 // with its name and rules
)

// blob is a piece of generated code that has been seen.
type blob struct {
	vm.Found
	lease  lease
	gone   bool          // it was freed; it stays in the index so that reuse of its address is noticed
	reuses bool          // it took the address of another
	name   *code.Name    // nil until it is seen running
	usual  []frames.Rule // for a method at a safepoint
}

func (b *blob) shape() frames.Method {
	return frames.Method{FrameBytes: b.FrameBytes, FrameComplete: b.FrameComplete, OSREntry: b.OSREntry, IsWrapper: b.IsWrapper}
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

// isForeignStub reports whether this is a stub of the foreign function API. A cleaner frees those, unseen by any guard.
// No other stub that has run is ever freed.
func (b *blob) isForeignStub() bool {
	return b.stubKind() == frames.Upcall || strings.HasSuffix(b.Name, "invoker_blob")
}

// blobIndex is sorted by address, without overlaps.
type blobIndex []*blob

// after returns the index of the first blob that ends after an address.
func (x blobIndex) after(address uint64) int {
	return sort.Search(len(x), func(i int) bool { return x[i].End > address })
}

// blobAt returns the blob that is at an address now, or was last proved to be at time t or later.
func (j *jvm) blobAt(pc uint64, t code.Time) (*blob, error) {
	if i := j.blobs.after(pc); i < len(j.blobs) && j.blobs[i].Code.Contains(pc) {
		if there, err := j.stillThere(j.blobs[i], t); there || err != nil {
			return j.blobs[i], err
		}
	}
	began := code.Now()
	found, err := j.vm.BlobAt(pc)
	if err != nil {
		return nil, err
	}
	when, err := j.observe(&j.codeGuard)
	if err != nil {
		return nil, err
	}
	b := &blob{Found: found, lease: j.codeGuard.grant(interval{began, when.ended})}
	if b.IsMethod {
		b.usual = b.shape().AtSafepoint()
	}
	first := j.blobs.after(b.Start)
	last := first
	for ; last < len(j.blobs) && j.blobs[last].Start < b.End; last++ {
		j.retire(j.blobs[last])
		b.reuses = b.reuses || j.blobs[last].name != nil
	}
	j.blobs = slices.Replace(j.blobs, first, last, b)
	j.cached += blobBytes
	return b, nil
}

// stillThere reads a blob's header again if its lease ends before t. A reading outlasts all samples of its batch.
func (j *jvm) stillThere(b *blob, t code.Time) (bool, error) {
	if b.gone || !j.codeGuard.expired(&b.lease, t) {
		return !b.gone, nil
	}
	header := j.vm.Header(&b.Blob, j.raw.header)
	when, err := j.observe(&j.codeGuard, header)
	if err != nil {
		return false, err
	}
	j.judge(b, header, when)
	return !b.gone, nil
}

func (j *jvm) judge(b *blob, header remote.Span, read interval) {
	if j.vm.Unchanged(&b.Blob, header) {
		j.codeGuard.renew(&b.lease, read)
	} else {
		j.retire(b)
	}
}

func (j *jvm) retire(b *blob) {
	if !b.gone {
		b.gone = true
		j.journal.unload(b.Code.Start)
	}
}

// running is called for a blob whose address was truly on a stack at time t. It proves that this blob was the one there,
// and gives it its name.
func (j *jvm) running(b *blob, t code.Time) error {
	if !j.codeGuard.use(&b.lease, t) {
		return errUnproved
	}
	if !b.IsMethod && b.isForeignStub() {
		b.lease.held = false
	}
	if b.name != nil {
		return nil
	}
	frame := code.Frame{Method: b.Name}
	if b.IsMethod {
		m, err := j.methodAt(b.Method, t)
		if err != nil {
			return err
		}
		frame = code.Frame{Method: m.Name, File: m.File}
	} else if !b.isForeignStub() {
		b.lease.until = forever
	}
	b.name = &code.Name{Frames: []code.Frame{frame}, Tier: b.tier()}
	j.journal.load(code.Region{Address: b.Code.Start, Size: b.Code.Size(), Tier: b.tier(), Method: frame.Method}, b.reuses)
	return nil
}

// survey looks for freed blobs after the guard has moved. Names do not depend on it, only the lists of code and of loads,
// so it takes at most a thousandth of the time.
func (j *jvm) survey() {
	const perRead, rest, minRest = remote.MaxSpans / 4, 1000, code.Time(time.Second)
	began := code.Now()
	if j.surveyedEra == j.codeGuard.era || began < j.nextSurvey {
		return
	}
	j.surveyedEra = j.codeGuard.era
	suspects := slices.DeleteFunc(slices.Clone(j.blobs), func(b *blob) bool { return b.gone || !j.codeGuard.expired(&b.lease, j.codeGuard.until) })
	size := j.vm.HeaderSize()
	buffer := make([]byte, min(len(suspects), perRead)*size)
	for group := range slices.Chunk(suspects, perRead) {
		headers := make([]remote.Span, len(group), len(group)+1)
		for i, b := range group {
			headers[i] = j.vm.Header(&b.Blob, buffer[i*size:])
		}
		when, err := j.observe(&j.codeGuard, headers...)
		if err != nil {
			break
		}
		for i, b := range group {
			j.judge(b, headers[i], when)
		}
	}
	j.nextSurvey = began + max(minRest, rest*(code.Now()-began))
}
