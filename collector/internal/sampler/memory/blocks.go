package memory

import (
	"math"

	"github.com/proffs/proffs/collector/internal/bpf"
	"github.com/proffs/proffs/collector/internal/ingest"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/sampler"
	"github.com/proffs/proffs/resolve"
)

// blocks gives a counter's sink the births and the frees. It is the sampler.Stream of the latter. The engine's lock
// guards it.
type blocks struct {
	sink      *ingest.Sink
	programs  *bpf.Memory
	isHeap    bool
	frames    frames
	mappings  mappings
	allocated uint64
	until     perf.Time // the counter's stop: what is freed later was alive then
	release   bpf.Release
	streams   []sampler.Stream // reused
}

func newBlocks(sink *ingest.Sink, programs *bpf.Memory, isHeap bool) *blocks {
	return &blocks{sink: sink, programs: programs, isHeap: isHeap, frames: newFrames(sink.Pipeline.Resolver, isHeap), mappings: newMappings(sink)}
}

func (b *blocks) start() { b.until = math.MaxInt64 }

// Sample implements rings.Handler.
func (b *blocks) Sample(from ingest.Origin, raw *perf.Sample, sample *resolve.Sample) {
	birth, ok := bpf.ParseBirth(raw.Raw)
	if !ok || from.Process.Outside || from.Time > b.until {
		return
	}
	var object *resolve.Site
	if birth.Moment == bpf.InJVM {
		object = b.frames.object(birth.Class)
	}
	birth.Class, sample.Returned = nil, birth.Moment == bpf.AfterReturn
	id := ingest.BlockID(birth.ID)
	if b.isHeap && birth.IsMapping {
		id = b.mappings.add(from.Process, from.Time, birth.Address, birth.Bytes)
	}
	from = b.sink.Born(from, id)
	b.sink.Unwind(from, sample, func(stack *resolve.Stack) {
		if stack = b.frames.shown(stack, birth, object); stack == nil {
			b.sink.Freed(from.Process, id)
			return
		}
		b.allocated += birth.Value
		b.sink.Store(from, stack, ingest.Weight{Samples: 1, Value: birth.Value})
	})
}

func (b *blocks) Poll() (at perf.Time, ok bool) {
	b.release, ok = b.programs.Oldest()
	return b.release.Time, ok
}

func (b *blocks) Next() (perf.Time, bool) {
	b.programs.Drop()
	return b.Poll()
}

func (b *blocks) Apply() {
	switch r, process := b.release, b.sink.Pipeline.Processes.Find(b.release.PID); {
	case process == nil || r.Time > b.until:
	case r.Bytes == 0:
		b.sink.Freed(process, ingest.BlockID(r.IDOrAddress))
	default:
		b.mappings.unmap(process, r.Time, r.IDOrAddress, r.Bytes)
	}
}

func (b *blocks) Lose() { b.sink.FreedAll(nil) }
