package resolve

import (
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// entryBytes covers the loader's start-up code, which has no unwind table.
const entryBytes = 256

// steps says how to get from a site to its caller.
type steps struct {
	// interrupted is for a frame that was stopped at the site, and calling for one that made a call there.
	interrupted, calling *cfi.Rule
	// guessed means that no table covers the site, so the rules only assume a frame pointer.
	guessed bool
	// mayBeFrameless means that the code in the file can tell whether that holds for an interrupted frame.
	mayBeFrameless bool
	// rootIfNoFramePointer is for code that ends a stack by clearing the frame pointer.
	rootIfNoFramePointer bool
	switchesStack        bool
	root                 bool // nothing called it
	keepsFramePointer    bool // while it makes a call
}

func (t *tables) nativeSteps(address uint64, symbol symtab.Symbol) steps {
	if t.unwind != nil {
		if rule, ok := t.unwind.Rule(address); ok {
			return tableSteps(rule)
		}
	}
	s := guessedSteps()
	s.rootIfNoFramePointer = address-t.entry < entryBytes
	if symbol.Stub || (symbol.Name != "" && address == symbol.Start) {
		s.interrupted = cfi.FixedRule(0, false)
	} else {
		s.mayBeFrameless = true
	}
	return s
}

func guessedSteps() steps {
	rule := cfi.FramePointerRule()
	return steps{interrupted: rule, calling: rule, guessed: true, keepsFramePointer: true}
}

func goSteps(function gotab.Func) steps {
	if function.Top {
		return steps{root: true}
	}
	hasFrame := function.SPDelta > 0
	if function.SwitchesStack {
		rule := cfi.FramePointerRule()
		return steps{interrupted: rule, calling: rule, rootIfNoFramePointer: true, switchesStack: true, keepsFramePointer: true}
	}
	rule := cfi.FixedRule(function.SPDelta, hasFrame)
	return steps{interrupted: rule, calling: rule, keepsFramePointer: hasFrame}
}

func tableSteps(rule *cfi.Rule) steps {
	return steps{interrupted: rule, calling: rule, keepsFramePointer: rule.KeepsFramePointer()}
}
