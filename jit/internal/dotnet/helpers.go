package dotnet

import (
	"bytes"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/winunwind"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Helpers are the write barriers and some thunks, which the runtime puts in pages that it keeps no record of. Nor has it
// one of an assembly that it has unloaded, so a page of thunks must have been there before and after a sample.

const pageBytes = 4096

// noteHelper is told of an address that the runtime has just been found to have no record of.
func (k *cache) noteHelper(c *code.Cursor) {
	page, now := c.PC/pageBytes, code.Now()
	if !c.Exact || k.freeable[page] {
		return
	}
	var start [64]byte
	switch known, seen := k.helpers[page]; {
	case k.memory.Read(remote.Span{Address: page * pageBytes, Into: start[:]}) != nil:
		delete(k.helpers, page)
	case startsBarriers(start[:]):
		k.helpers[page] = always
	case seen:
		k.helpers[page] = interval{known.from, now}
	default:
		k.helpers[page] = interval{now, now}
	}
}

// startsBarriers knows the page of the write barriers, which is never freed. It has an empty function, and then one that
// ends in `mov [rdi], rsi; ret`.
func startsBarriers(text []byte) bool {
	return text[0] == 0xc3 && bytes.Contains(text, []byte("\x48\x89\x37\xc3"))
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
