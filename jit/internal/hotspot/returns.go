package hotspot

import (
	"slices"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
)

const (
	liveReturnBytes = 56 // in a map
	// useStep is how exactly the time of use is kept, which takes a write to the map.
	useStep = code.Time(250 * time.Millisecond)
)

// liveReturn is a return address in a compiled method whose frame has a fixed size there.
type liveReturn struct {
	name       *code.Name
	frameBytes uint64
	usedAt     code.Time
}

func (r liveReturn) rule() frames.Rule { return frames.Fixed(r.frameBytes, frames.JavaCall) }

// liveReturns has all that a walk needs of the return addresses in live code, which make up most of any stack. Their
// sites and blobs give the same answers, but for several more cache misses a frame.
//
// Live code lasts as long as its generation, so one proof serves for all entries, and all end with it.
type liveReturns struct {
	counter    *freeCounter
	generation uint64
	byAddress  map[uint64]liveReturn
}

func (l *liveReturns) bytes() int { return liveReturnBytes * len(l.byAddress) }

func (l *liveReturns) clear() { l.byAddress = nil }

// at returns what was at an address at time t, if that is known.
func (l *liveReturns) at(pc uint64, t code.Time) (liveReturn, bool) {
	if c := l.counter; c.generation != l.generation || t < c.since || t > c.until {
		return liveReturn{}, false
	}
	r, ok := l.byAddress[pc]
	if ok && t-r.usedAt > useStep {
		r.usedAt = t
		l.byAddress[pc] = r
	}
	return r, ok
}

// add keeps the named site of a return address, unless there is more to it than a liveReturn can say.
func (l *liveReturns) add(pc uint64, s *site) {
	b := s.blob
	r := liveReturn{s.name, b.FrameBytes, s.usedAt}
	if !b.IsMethod || b.IsWrapper || !l.counter.isLive(&b.validity) || !s.callsJava || slices.Contains(b.DeoptHandlers[:], pc) ||
		len(s.rules) != 1 || s.rules[0] != r.rule() {
		return
	}
	if l.byAddress == nil || l.generation != l.counter.generation {
		l.byAddress, l.generation = map[uint64]liveReturn{}, l.counter.generation
	}
	l.byAddress[pc] = r
}
