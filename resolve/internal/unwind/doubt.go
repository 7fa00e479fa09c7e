package unwind

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// doubt lets a walk go back over frames that it has left by their tables. Tables that were written by hand can be
// wrong. Checking each against the code would cost every program, so that is done only once a walk has lost its way:
// when it comes to an address that is no code, a zero, or a rule that makes no sense.
type doubt struct {
	// The first of the present run of native frames, if started.
	started bool
	first   progress
	regs    cfi.Regs
	exact   bool

	hasTable bool // some frame of the run has one
	lost     bool
	// from is 0 on the first pass. On the second, tables are checked once the stack has this many frames.
	from int
}

// noteFrame is told of each frame that is about to be left, and of the progress before it was visited.
func (w *Walker) noteFrame(s *steps.Steps, before progress) {
	switch d := &w.doubt; {
	case s.Source == steps.Convention:
		d.started = false
	case !d.started:
		d.started, d.first, d.regs, d.exact, d.hasTable = true, before, w.regs, w.exact, s.Source == steps.Table
	default:
		d.hasTable = d.hasTable || s.Source == steps.Table
	}
}

// doubtTables goes back for a second pass, if the walk is lost and has not had one.
func (w *Walker) doubtTables() bool {
	const suspects = 3 // a wrong return address seldom leads further
	d, frames := &w.doubt, len(w.Stack.Sites)
	if !d.lost || !d.started || !d.hasTable || w.regs.Known == 0 || d.from != 0 {
		return false
	}
	d.from = max(1, frames-suspects)
	w.rewind(d.first)
	w.regs, w.exact, d.lost = d.regs, d.exact, false
	return true
}

// doubts reports whether the present frame's table is to be checked. An interrupted frame is the likeliest to be
// assembly, and what it has done to the frame pointer may show only much further out.
func (w *Walker) doubts(rule *cfi.Rule, unsure bool) bool {
	from := w.doubt.from
	return (unsure || from != 0 && (w.exact || len(w.Stack.Sites) >= from)) && !rule.Signal() && !rule.Outermost()
}

// stepByDoubtedTable prefers what the instructions say, and holds the table to the same proof.
func (w *Walker) stepByDoubtedTable(rule *cfi.Rule, unsure bool) (cfi.Outcome, Ending) {
	shape, end := w.shape(steps.Layout)
	if end == Truncated && !unsure { // there is nothing to check it against
		outcome := rule.Step(&w.regs, w.bytes)
		w.exact = w.exact && outcome != cfi.Caller
		return outcome, Continue
	} else if end != Continue {
		return cfi.Broken, end
	}
	if outcome, end := w.tryRules(shape.Rules, certain); end != Continue || outcome != cfi.Broken {
		return outcome, end
	} else if w.endsChain(shape) {
		return cfi.Outermost, Continue
	} else if unsure && w.exact && len(shape.Rules) > 0 {
		return outcome, end
	}
	return w.tryRule(rule, certain)
}
