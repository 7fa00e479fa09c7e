package ingest

import (
	"time"

	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/resolve"
)

// Weight is what a stack counts for: a number of samples, and their value in the unit of the counter's event.
type Weight struct{ Samples, Value uint64 }

// Sink takes the samples of one counter.
type Sink struct {
	Pipeline  *Pipeline
	Recording *Recording
	Images    ImageFilter
	Depth     int           // the most frames kept of a stack
	Interval  time.Duration // between the samples of a busy CPU, if that is known
	// GiveUp stops the counter, which keeps its samples, and shows the reason. It calls the sampler's Stop.
	GiveUp func(reason string)
}

// Add unwinds a sample and stores it, at once or when its names are ready.
func (s *Sink) Add(from Origin, sample *resolve.Sample, weight Weight) {
	e, ok := s.entry(from, weight)
	switch p := s.Pipeline; {
	case !ok:
	case from.Process.Outside:
		p.store(&e, &resolve.Stack{})
	case s.unwindNow(from, sample):
		p.store(&e, &p.stack)
	default:
		p.Activity.Deferred(s.Interval, urgencyOf(from, sample))
		p.Activity.DeferredBytes += len(sample.Stack) + len(sample.Walked)
		p.storeLater(e, sample)
	}
}

func urgencyOf(from Origin, sample *resolve.Sample) pace.Urgency {
	switch runtime := from.Process.Code.JIT(); {
	case runtime != nil && runtime.Hurried():
		return pace.Losing
	case !from.Process.Code.Calm():
		return pace.Changing
	case len(sample.Walked) == 0 && (runtime == nil || !runtime.Settled()):
		return pace.Stable
	}
	return pace.Walked
}

// storeLater is a function of its own so that only a deferred sample's entry moves to the heap.
func (p *Pipeline) storeLater(e entry, sample *resolve.Sample) {
	e.from.Process.Code.Defer(sample, func(stack *resolve.Stack) { p.store(&e, stack) })
}

// Unwind is the first half of Add, for a sampler that learns a stack's weight later. It calls done at once or when the
// names are ready. The stack is valid only during that call.
func (s *Sink) Unwind(from Origin, sample *resolve.Sample, done func(*resolve.Stack)) {
	if s.unwindNow(from, sample) {
		done(&s.Pipeline.stack)
		return
	}
	s.Pipeline.Activity.Deferred(s.Interval, pace.Changing)
	from.Process.Code.Defer(sample, done)
}

// Store is the second half of Add.
func (s *Sink) Store(from Origin, stack *resolve.Stack, weight Weight) {
	if e, ok := s.entry(from, weight); ok {
		s.Pipeline.store(&e, stack)
	}
}

func (s *Sink) unwindNow(from Origin, sample *resolve.Sample) bool {
	sample.TID, sample.Depth, sample.Untracked = max(from.TID, 0), s.Depth, !s.Pipeline.Processes.Tracked(from.Process)
	return from.Process.Code.Resolve(sample, &s.Pipeline.stack)
}

// entry is a sample on its way to a recording. That is chosen by the sample's time, so one whose names come after a
// reset cannot show up in the new recording.
type entry struct {
	into   *Recording
	images ImageFilter
	from   Origin
	weight Weight
}

// entry counts a sample as taken. It returns false for one from before a reset that nobody will read.
func (s *Sink) entry(from Origin, weight Weight) (entry, bool) {
	into := s.Recording.At(from.Time)
	if into != nil {
		into.Taken += weight.Samples
	}
	return entry{into, s.Images, from, weight}, into != nil
}

func (p *Pipeline) store(e *entry, stack *resolve.Stack) {
	switch {
	case !e.images.keeps(e.from.Process, stack):
		e.into.add(e.from.birth, nil)
	case e.from.completeLabels(p.Applied) || !p.unlabelled.hold(e, stack):
		p.writer.write(e, stack)
	}
}
