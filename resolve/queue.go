package resolve

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxQueuedBytes bounds the copies of waiting samples. Past it, a sample makes do with what is in memory.
const maxQueuedBytes = 48 << 20

// deferred is a sample that waits for its lane.
type deferred struct {
	process *Process
	space   space
	sample  Sample
	buffer  *[]byte // backs sample.Stack
	done    func(*Stack)
	// claimed goes to whoever finishes the sample: its lane, or Expire.
	claimed   atomic.Bool
	delivered bool
}

// queue accounts for the deferred samples of all processes.
type queue struct {
	waiting []*deferred // in the order deferred
	bytes   int
	toStart []*Process // those whose lanes have new work
	buffers sync.Pool
}

// Defer takes a sample that Resolve could not finish. It copies what it needs, and calls done from a later Deliver or
// Expire, or at once if too much is waiting. The Stack is valid only during the call.
func (p *Process) Defer(sample *Sample, done func(*Stack)) {
	q := &p.resolver.queue
	d := &deferred{process: p, space: p.space, sample: *sample, done: done}
	if q.bytes+len(sample.Stack) > maxQueuedBytes || p.lane.stalled() {
		d.makeDo()
		return
	}
	if d.buffer, _ = q.buffers.Get().(*[]byte); d.buffer == nil {
		d.buffer = new([]byte)
	}
	*d.buffer = append((*d.buffer)[:0], sample.Stack...)
	words := slices.Concat(sample.KernelChain, sample.UserChain, sample.Registers)
	kernel, user := len(sample.KernelChain), len(sample.KernelChain)+len(sample.UserChain)
	d.sample.Stack = *d.buffer
	d.sample.KernelChain, d.sample.UserChain, d.sample.Registers = words[:kernel], words[kernel:user], words[user:]
	if p.lane.waiting++; p.lane.waiting == 1 {
		p.lane.startClock()
	}
	q.waiting = append(q.waiting, d)
	q.bytes += d.size()
	p.request(func(l *laneOrders) { l.samples = append(l.samples, d) })
}

func (d *deferred) size() int { return 1024 + len(d.sample.Stack) }

func (d *deferred) makeDo() {
	var stack Stack
	w := walker{process: d.process, space: d.space, sample: &d.sample, stack: &stack, patience: makeDo}
	defer d.done(&stack)
	r := d.process.resolver
	defer r.guard("a stack", func() { stack.Sites, stack.Truncated = append(stack.Sites, r.pseudo.unmapped), true })
	w.walk()
}

// finish hands a lane's result over, unless Expire got there first.
func (d *deferred) finish(stack *Stack) {
	if !d.claimed.CompareAndSwap(false, true) {
		return
	}
	d.process.lane.noteProgress()
	r := d.process.resolver
	clear(*d.buffer)
	r.queue.buffers.Put(d.buffer)
	r.post(func() {
		r.queue.settle(d)
		d.done(stack)
	})
}

func (q *queue) settle(d *deferred) {
	d.delivered = true
	d.process.lane.waiting--
	q.bytes -= d.size()
}

func (q *queue) dropFinished() {
	q.waiting = slices.DeleteFunc(q.waiting, func(d *deferred) bool { return d.delivered })
}

func (q *queue) startLanes() {
	for _, p := range q.toStart {
		p.lane.listed = false
		p.startLane()
	}
	clear(q.toStart)
	q.toStart = q.toStart[:0]
}

// Waiting reports whether a sample taken up to the given time has yet to be delivered.
func (r *Resolver) Waiting(until Time) bool {
	return slices.ContainsFunc(r.queue.waiting, func(d *deferred) bool { return !d.delivered && d.sample.Time <= until })
}

// Busy reports whether a sample waits or a runtime is followed.
func (r *Resolver) Busy() bool { return len(r.queue.waiting) > 0 || r.jitHolders.Load() > 0 }

// Expire stops waiting for the samples taken up to the given time. They are finished with what is in memory, so their
// stacks are cut at the first file that has not been read; its names follow if it ever is.
func (r *Resolver) Expire(until Time) { r.ExpireStalled(until, 0) }

// ExpireStalled is Expire for only those processes that have had samples waiting, and none finished, for stuckFor.
func (r *Resolver) ExpireStalled(until Time, stuckFor time.Duration) {
	for _, d := range r.queue.waiting {
		if !d.delivered && d.sample.Time <= until && d.process.lane.sinceProgress() >= stuckFor && d.claimed.CompareAndSwap(false, true) {
			r.queue.settle(d)
			d.makeDo()
		}
	}
	r.queue.dropFinished()
}
