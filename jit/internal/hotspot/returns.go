package hotspot

import (
	"slices"

	"github.com/proffs/proffs/internal/flatmap"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/hotspot/internal/frames"
)

const liveReturnBytes = 64 // in a table that is half full

type returnAddress uint64

func (a returnAddress) Hash() uint64 { return uint64(a) }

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
	byAddress  flatmap.Map[returnAddress, liveReturn]
}

func (l *liveReturns) bytes() int { return liveReturnBytes * l.byAddress.Len() }

func (l *liveReturns) clear() { l.byAddress = flatmap.Map[returnAddress, liveReturn]{} }

// at returns what was at an address at time t, or nil if that is not known. It holds until the next add.
func (l *liveReturns) at(pc uint64, t code.Time) *liveReturn {
	if c := l.counter; c.generation != l.generation || t < c.since || t > c.until {
		return nil
	}
	r := l.byAddress.Get(returnAddress(pc))
	if r != nil {
		r.usedAt = t
	}
	return r
}

// leave moves the cursor from the frame of r, if its caller is here too. It is jvm.move for that case, with no rule to interpret.
func (l *liveReturns) leave(r *liveReturn, c *code.Cursor) bool {
	sp := c.SP + r.frameBytes
	pc, hasPC := c.Word(sp - 8)
	fp, hasFP := c.Word(sp - 16)
	if pc = code.Host.CodeAddress(pc); !hasPC || !hasFP || sp <= c.SP || sp%16 != 0 || l.at(pc, c.Time) == nil {
		return false
	}
	c.PC, c.SP, c.FP = pc, sp, fp
	return true
}

// add keeps the named site of a return address, unless there is more to it than a liveReturn can say.
func (l *liveReturns) add(pc uint64, s *site) {
	b := s.blob
	r := liveReturn{s.name, b.FrameBytes, s.usedAt}
	if !b.IsMethod || b.IsWrapper || !l.counter.isLive(&b.validity) || !s.callsJava || slices.Contains(b.DeoptHandlers[:], pc) ||
		len(s.rules) != 1 || s.rules[0] != r.rule() {
		return
	}
	if l.generation != l.counter.generation {
		l.clear()
		l.generation = l.counter.generation
	}
	l.byAddress.Add(returnAddress(pc), r)
}
