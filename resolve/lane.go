package resolve

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit"
)

// stallAfter is how long a lane may take over one batch before its process's samples stop waiting for it.
const stallAfter = loadPatience + 5*time.Second

// lane does the work of one process that may block. Its goroutine exists only while there is work or a runtime to
// follow, for whose frequent batches a new one would have to grow its stack each time.
type lane struct {
	listed   bool // in queue.toStart
	waiting  int  // samples not yet delivered
	runtime  atomic.Pointer[jit.Process]
	served   atomic.Uint64 // turns finished
	tooLarge atomic.Bool   // its runtime was given up, for want of memory
	calm     atomic.Bool   // its runtime's, as of the last batch

	mu         sync.Mutex // guards the next six
	orders     laneOrders
	running    bool
	resting    chan struct{} // closed to wake the goroutine; nil unless it waits for work
	busySince  time.Time
	progressAt time.Time
	timer      *time.Timer

	generated *generatedCode // the goroutine's own; nil until a runtime is watched, and after it is closed
	bytes     int64          // its share of Resolver.jitBytes
	aside     []*asideWalk
}

// laneOrders is the work that a lane has been given.
type laneOrders struct {
	pending bool
	turn    uint64 // how many were taken before these
	samples []*deferred
	space   space // the latest
	watch   bool  // the process has a runtime
	exited  bool
}

func (l *lane) order(change func(*laneOrders)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.orders)
}

func (l *lane) watched() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.orders.watch
}

// noteExit reports whether the lane needs a last turn to close a runtime. One that is at work may yet find one.
func (l *lane) noteExit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orders.exited = true
	return l.orders.watch || l.running
}

func (l *lane) stalled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running && time.Since(l.busySince) > stallAfter
}

// startClock is for the first sample to wait. Idle time is no lack of progress, but time in the present batch is.
func (l *lane) startClock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.running {
		l.progressAt = time.Now()
	} else if l.busySince.After(l.progressAt) {
		l.progressAt = l.busySince
	}
}

func (l *lane) noteProgress() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progressAt = time.Now()
}

func (l *lane) sinceProgress() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.progressAt)
}

// request gives the lane work, which it starts at the next Deliver so that one drain's samples are one batch.
func (p *Process) request(change func(*laneOrders)) {
	p.lane.order(func(l *laneOrders) {
		change(l)
		l.pending, l.space = true, p.space
	})
	if q := &p.resolver.queue; !p.lane.listed {
		p.lane.listed = true
		q.toStart = append(q.toStart, p)
	}
}

func (p *Process) startLane() {
	l := &p.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running || !l.orders.pending {
		return
	}
	l.running, l.busySince = true, time.Now()
	if l.resting == nil {
		go p.runLane()
		return
	}
	close(l.resting)
	l.resting = nil
}

func (p *Process) runLane() {
	l := &p.lane
	for {
		l.mu.Lock()
		orders := l.orders
		if l.running, l.busySince = orders.pending, time.Now(); !l.running {
			if l.generated == nil {
				l.mu.Unlock()
				return
			}
			woken := make(chan struct{})
			l.resting = woken
			l.mu.Unlock()
			<-woken // at the latest by the process's Exit
			continue
		}
		l.orders.pending, l.orders.samples = false, nil
		l.orders.turn++
		l.mu.Unlock()
		p.serve(orders)
		l.served.Add(1)
	}
}

func (p *Process) serve(orders laneOrders) {
	l, r := &p.lane, p.resolver
	defer r.guard("a process's generated code", nil) // its samples expire
	switch {
	case !r.jitOn.Load():
		p.closeRuntime()
		l.tooLarge.Store(false)
	case l.tooLarge.Load():
	case l.generated != nil || orders.watch && (!orders.exited || len(orders.samples) > 0 && p.JIT() == nil):
		p.refreshRuntime(orders)
	}
	p.resumeAside(orders)
	for _, d := range orders.samples {
		if !d.claimed.Load() {
			p.unwindOnLane(d, orders)
		}
	}
	l.calm.Store(l.generated != nil && l.generated.runtime.Calm())
	switch {
	case orders.exited:
		p.closeRuntime()
	case len(l.aside) > 0:
		l.callAgain(p, asidePause)
	}
}

// unwindOnLane finishes a sample, or sets it aside.
func (p *Process) unwindOnLane(d *deferred, orders laneOrders) {
	l, stack := &p.lane, &Stack{}
	defer p.resolver.guard("a process's generated code", func() { p.abandon(d, stack) })
	w := walker{process: p, space: d.space, sample: &d.sample, stack: stack, patience: wait, generated: l.generated}
	w.mayStepAside = l.generated != nil && !orders.exited
	switch {
	case w.walk():
	case w.mayStepAside:
		l.aside = append(l.aside, &asideWalk{d, w, l.generated.revisions})
		return
	default: // generated code in a process that showed no sign of a runtime, as in the child of a fork
		l.order(func(l *laneOrders) { l.watch = true })
		if !orders.exited || p.JIT() == nil {
			p.refreshRuntime(orders)
		}
		if w.generated = l.generated; w.generated == nil {
			w.patience = makeDo
		}
		w.walk()
	}
	d.finish(stack)
}

// abandon ends a walk that has panicked.
func (p *Process) abandon(d *deferred, stack *Stack) {
	p.closeRuntime()
	stack.Sites, stack.Truncated = append(stack.Sites, p.resolver.pseudo.jitLate), true
	d.finish(stack)
}

func (p *Process) refreshRuntime(orders laneOrders) {
	l := &p.lane
	defer p.resolver.guard("a process's generated code", p.closeRuntime)
	if l.generated == nil {
		l.generated = newGeneratedCode(p)
		l.runtime.Store(l.generated.runtime)
	}
	again := l.generated.refresh(orders.space, orders.exited)
	if !p.account(l.generated.bytes()) {
		l.tooLarge.Store(true)
		p.closeRuntime()
		return
	}
	if orders.exited {
		again = 0
	}
	l.callAgain(p, again)
}

// callAgain sets when the lane next runs by itself; 0 is never.
func (l *lane) callAgain(p *Process, again time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case again == 0:
		if l.timer != nil {
			l.timer.Stop()
		}
	case l.timer == nil:
		l.timer = time.AfterFunc(again, p.refreshUnasked)
	default:
		l.timer.Reset(again)
	}
}

func (p *Process) refreshUnasked() {
	if p.resolver.ctx.Err() == nil {
		p.lane.order(func(l *laneOrders) { l.pending = true })
		p.startLane()
	}
}

func (p *Process) closeRuntime() {
	if generated := p.lane.generated; generated != nil {
		p.lane.generated = nil
		p.account(0)
		generated.runtime.Close()
	}
}

// account records what the runtime's names take, and reports whether they may. When all runtimes together are over
// their budget, one that has most of it must go; at twice the budget, any that is larger than the average.
func (p *Process) account(bytes int64) bool {
	r, before := p.resolver, p.lane.bytes
	total, budget := r.jitBytes.Load()+bytes-before, r.jitBudget.Load()
	aboveAverage := bytes*r.jitHolders.Load() >= total
	if budget > 0 && bytes > 0 && (total > budget && bytes > total/2 || total > 2*budget && aboveAverage) {
		return false
	}
	p.lane.bytes = bytes
	r.jitBytes.Add(bytes - before)
	r.jitHolders.Add(min(bytes, 1) - min(before, 1))
	return true
}
