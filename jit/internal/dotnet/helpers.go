package dotnet

import (
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/winunwind"
)

// Helpers are the write barriers and some thunks, which the runtime puts in pages that it keeps no record of. Nor has it
// one of an assembly that it has unloaded, so such a page must have been there both before and after a sample.

const pageBytes = 4096

// noteHelper is told of an address that the runtime has just been found to have no record of.
func (k *cache) noteHelper(c *code.Cursor) {
	if !c.Exact {
		return
	}
	page, now := c.PC/pageBytes, code.Now()
	if _, err := k.memory.Word(page * pageBytes); err != nil {
		delete(k.helpers, page)
	} else if known, ok := k.helpers[page]; ok {
		k.helpers[page] = interval{known.from, now}
	} else {
		k.helpers[page] = interval{now, now}
	}
}

func (k *cache) isHelper(c *code.Cursor) bool {
	known, ok := k.helpers[c.PC/pageBytes]
	return ok && c.Exact && known.from <= c.Time && c.Time <= known.until
}

// stepOutOfHelper takes code for a helper only if it has been called from managed code, and has pushed nothing.
func (k *cache) stepOutOfHelper(c *code.Cursor) (code.Step, bool) {
	if pc, sp, fp, ok := (winunwind.Rule{}).Caller(c); ok && k.followsCall(pc) {
		if caller, err := k.siteAt(siteKey{pc: pc}, c.Time); err == nil && caller.function.Method != 0 {
			c.PC, c.SP, c.FP = pc, sp, fp
			return code.Step{Name: stubName, Unwind: code.Stepped}, true
		}
	}
	return code.Step{}, false
}
