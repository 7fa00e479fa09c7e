package unwind

import (
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// maxDropped bounds the frames that a runtime removes from one stack, which Depth does not count.
const maxDropped = 1 << 16

func (w *Walker) push(site *sites.Site) Ending {
	if len(w.Stack.Sites) >= w.depth {
		return Truncated
	}
	if w.splicing {
		w.notePosition()
	}
	w.Stack.Sites = append(w.Stack.Sites, site)
	return Continue
}

// visit pushes the frame at a user address. Unless that ends the walk, it returns how to leave the frame, which holds
// until the next visit to generated code. A runtime that steps over the frame itself moves the registers instead.
func (w *Walker) visit(pc uint64, resumable bool) (*steps.Steps, Ending) {
	marker := w.Markers.Untracked
	w.callSite, w.frameSP = CallSite(pc, w.exact), w.regs.Value[w.Arch.SP]
	if !w.Sample.Untracked {
		site, kind := w.Code.UserAt(w.callSite, resumable)
		switch kind {
		case Native:
			w.site, w.stepCarry = site, 0
			return sites.StepsOf(site), w.push(site)
		case Claimable:
			w.site, w.stepCarry = site, 0
			return sites.StepsOf(site), w.visitClaimable(pc)
		case Generated:
			return &w.leave, w.visitGenerated(pc)
		case NotLoaded:
			return nil, Blocked
		}
		marker = w.Markers.Unmapped
	}
	if len(w.Stack.Sites) == 0 {
		w.push(marker)
	}
	return nil, Truncated
}

func (w *Walker) visitGenerated(pc uint64) Ending {
	source, state := w.Code.Runtime()
	switch state {
	case RuntimeNotYet:
		return Blocked
	case RuntimeLate:
		w.push(w.Markers.JITLate)
		return Truncated
	case RuntimeOff:
		w.site, w.leave = w.Markers.JITOff, w.stepsWithoutRuntime()
	case RuntimeTooLarge:
		w.site, w.leave = w.Markers.JITTooLarge, w.stepsWithoutRuntime()
	case RuntimeReady:
		var stepped bool
		cursor := w.fillCursor(source.Cursor(), pc, w.stepCarry)
		w.site, w.leave, stepped = source.Step(cursor)
		w.stepCarry = w.readCursor(cursor, stepped)
	}
	return w.push(w.site)
}

// stepsWithoutRuntime follows the frame pointer of generated code that cannot be read, unless a word under it, or the
// link register, could be the frame's return address.
func (w *Walker) stepsWithoutRuntime() steps.Steps {
	a := w.Arch
	if !w.regs.Has(a.FP) {
		return steps.Steps{}
	}
	if link := w.regs.Value[a.LR] & a.CodeAddressMask; a.HasLink() && w.regs.Has(a.LR) && w.Code.Mapped(link-1) {
		if saved, _ := w.bytes.Word(a, w.regs.Value[a.FP]+a.WordSize); saved&a.CodeAddressMask != link {
			return steps.Steps{}
		}
	}
	for at := w.regs.Value[a.SP]; at != w.regs.Value[a.FP]; at += a.WordSize {
		if word, copied := w.bytes.Word(a, at); !copied || w.Code.Mapped(word&a.CodeAddressMask-1) {
			return steps.Steps{}
		}
	}
	return steps.ByFramePointer(a)
}

// visitClaimable pushes what the runtime has in place of a native frame. If it cannot be asked, the native frame is
// still true.
func (w *Walker) visitClaimable(pc uint64) Ending {
	source, state := w.Code.Runtime()
	if state == RuntimeNotYet {
		return Blocked
	} else if state != RuntimeReady {
		return w.push(w.site)
	}
	cursor := w.fillCursor(source.Cursor(), pc, w.claimCarry)
	claim, claimed := source.Claim(cursor)
	w.claimCarry = w.readCursor(cursor, claimed && claim.Stepped)
	for _, site := range claim.Sites {
		if end := w.push(site); end != Continue {
			return end
		}
	}
	if !claimed || claim.KeepNative || len(w.Stack.Sites) == 0 {
		return w.push(w.site)
	}
	if len(claim.Sites) == 0 {
		if w.dropped++; w.dropped > maxDropped {
			return Truncated
		}
	}
	return Continue
}

// stepByRuntime gives the runtime of a spliced sample a last try at a frame that no rule leaves.
func (w *Walker) stepByRuntime() bool {
	if !w.splicing || !w.regs.Has(w.Arch.SP) || !w.regs.Has(w.Arch.FP) {
		return false
	}
	source, state := w.Code.Runtime()
	if state != RuntimeReady {
		return false
	}
	cursor := w.fillCursor(source.Cursor(), w.regs.Value[w.Arch.PC], w.claimCarry)
	cursor.Stuck = true
	claim, claimed := source.Claim(cursor)
	stepped := claimed && claim.Stepped
	if w.readCursor(cursor, stepped); stepped {
		w.exact, w.doubt.started, w.doubt.lost = false, false, false
	}
	return stepped
}

func (w *Walker) fillCursor(c *Cursor, pc, carry uint64) *jit.Cursor {
	// A composite literal would be built apart and then copied, for each frame.
	c.Time, c.TID, c.Walked, c.Stack, c.StackBase = w.Sample.Time, w.Sample.TID, w.Sample.Walked, w.bytes.Bytes, w.bytes.Base
	c.PC, c.SP, c.FP, c.Exact = pc, w.regs.Value[w.Arch.SP], w.regs.Value[w.Arch.FP], w.exact
	c.Stuck, c.Registers, c.Carry = false, nil, carry
	if w.exact && w.regs.Known != 0 {
		c.registers = w.regs.Value
		c.Registers = c.registers[:w.Arch.Registers]
	}
	return &c.Cursor
}

// readCursor takes the caller's registers from a runtime that has stepped, unless the walk has no registers.
func (w *Walker) readCursor(c *jit.Cursor, stepped bool) (carry uint64) {
	c.Stack, c.Walked = nil, nil // they hold secrets
	if stepped && w.regs.Known != 0 {
		w.regs = cfi.Regs{}
		w.regs.Set(w.Arch.PC, c.PC&w.Arch.CodeAddressMask)
		w.regs.Set(w.Arch.SP, c.SP)
		w.regs.Set(w.Arch.FP, c.FP)
	}
	return c.Carry
}
