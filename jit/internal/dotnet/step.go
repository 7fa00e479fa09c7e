package dotnet

import (
	"errors"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/clr"
	"github.com/proffs/proffs/jit/internal/dotnet/internal/winunwind"
	"github.com/proffs/proffs/jit/internal/frame"
	"github.com/proffs/proffs/jit/internal/remote"
)

type siteKey struct {
	pc          uint64
	interrupted bool
}

// site is how to name and unwind one address.
type site struct {
	function *function
	name     *code.Name       // with its line
	rules    []winunwind.Rule // the first that leads to a call holds
}

// stubRules are for code with no unwind information. It has no frame, though it may have pushed a register.
var stubRules = []winunwind.Rule{{}, {ReturnAddress: winunwind.Slot{Offset: 8}}}

// step names the frame at a cursor and moves the cursor to its caller. It returns false if the code is not the runtime's.
func (k *cache) step(c *code.Cursor) (code.Step, bool) {
	if k.isHelper(c) {
		return k.stepOutOfHelper(c)
	}
	s, err := k.siteAt(siteKey{c.PC, c.Exact}, c.Time)
	switch {
	case errors.Is(err, clr.ErrNotManaged):
		if k.noteHelper(c); k.isHelper(c) {
			return k.stepOutOfHelper(c)
		}
		return code.Step{}, false
	case err != nil:
		return code.Step{Name: unnamed(err), Unwind: code.Stuck}, true
	case c.Time < s.function.from:
		return code.Step{Name: unproved, Unwind: code.Stuck}, true
	}
	for _, rule := range s.rules {
		// To stop a thread, the runtime replaces a return address by that of a function of its own.
		if pc, sp, fp, ok := rule.Caller(c); ok && k.followsCall(pc) {
			c.PC, c.SP, c.FP = pc, sp, fp
			k.skipParent(s.function, c)
			return code.Step{Name: s.name, Unwind: code.Stepped}, true
		}
	}
	return code.Step{Name: s.name, Unwind: code.Stuck}, true
}

// skipParent steps over the frames of a method that has called its own finally block, which would show it twice.
func (k *cache) skipParent(funclet *function, c *code.Cursor) {
	for funclet.IsFunclet() {
		parent, err := k.siteAt(siteKey{pc: c.PC}, c.Time)
		if err != nil || parent.function.Entry != funclet.Entry || len(parent.rules) == 0 {
			return
		}
		pc, sp, fp, ok := parent.rules[0].Caller(c) // which climbs the stack, so the loop ends
		if !ok || !k.followsCall(pc) {
			return
		}
		c.PC, c.SP, c.FP, funclet = pc, sp, fp, parent.function
	}
}

func (k *cache) siteAt(key siteKey, t code.Time) (*site, error) {
	known := k.sites[key]
	if known != nil && t <= known.function.until {
		return known, nil
	}
	inside := key.pc
	if !key.interrupted {
		inside-- // a call may be the last instruction
	}
	f, err := k.functionAt(inside)
	if err != nil {
		return nil, err
	}
	if known != nil && known.function == f {
		return known, nil
	}
	s := &site{function: f, name: f.nameAt(inside)}
	if s.rules, err = k.rulesAt(key, f); err != nil {
		return nil, err
	}
	k.sites[key] = s
	return s, nil
}

func (k *cache) rulesAt(key siteKey, f *function) ([]winunwind.Rule, error) {
	if f.Method == 0 {
		if key.interrupted && !f.Collectible {
			return stubRules, nil
		}
		return nil, nil
	}
	if key.interrupted {
		instructions := make([]byte, min(winunwind.EpilogueBytes, f.End-key.pc))
		if err := k.memory.Read(remote.Span{Address: key.pc, Into: instructions}); err != nil {
			return nil, err
		}
		if rule, ok := winunwind.InEpilogue(instructions, int64(key.pc-f.Start), int64(f.End-key.pc)); ok {
			return []winunwind.Rule{rule}, nil
		}
	}
	info, err := k.memory.ReadSome(f.UnwindInfo, make([]byte, winunwind.MaxInfoBytes))
	if rule, ok := winunwind.At(info, key.pc-f.Start); ok {
		return []winunwind.Rule{rule}, nil
	}
	return nil, err
}

// followsCall reports whether a call instruction ends at an address. Only a yes is kept, since code may yet come there.
func (k *cache) followsCall(pc uint64) bool {
	if k.afterCall[pc] {
		return true
	}
	var before [frame.MaxCallBytes]byte
	if k.memory.Read(remote.Span{Address: pc - uint64(len(before)), Into: before[:]}) != nil || !frame.EndsInCall(code.AMD64, before[:]) {
		return false
	}
	k.afterCall[pc] = true
	return true
}
