package resolve

import "time"

// asidePause is how soon a lane looks again at the walks that it has set aside.
const asidePause = 10 * time.Millisecond

// asideWalk is a sample of a runtime whose walk has come to a file that is still being read. Its lane goes on with
// later samples meanwhile, since their JIT code may be gone by the time that the file is there.
type asideWalk struct {
	*deferred
	walker    walker
	revisions int // of the runtime's names, when the walk began
}

// resumeAside takes up the walks that were set aside.
func (p *Process) resumeAside(orders laneOrders) {
	l := &p.lane
	walks := l.aside
	l.aside = nil
	for _, a := range walks {
		switch w := &a.walker; {
		case a.claimed.Load():
		case w.generated != l.generated || a.revisions != l.generated.revisions: // its frames may be outdated
			p.unwindOnLane(a.deferred, orders)
		default:
			p.resume(a, orders.exited)
		}
	}
}

func (p *Process) resume(a *asideWalk, last bool) {
	w := &a.walker
	defer p.resolver.guard("a process's generated code", func() { p.abandon(a.deferred, w.stack) })
	w.mayStepAside = !last
	end := w.climb()
	if end == blocked {
		p.lane.aside = append(p.lane.aside, a)
		return
	}
	w.stack.Truncated = end == cut
	a.finish(w.stack)
}
